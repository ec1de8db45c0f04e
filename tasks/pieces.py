"""The task that a Dask worker runs. Its work and results are files in the run's scratch folder."""

import os
import pickle
import sys
from pathlib import Path

import cloudpickle  # type: ignore[import-untyped]
from prefect import task
from prefect.cache_policies import NO_CACHE

from farout.errors import FaroutError
from farout.schemas.modules import hash_user_modules
from farout.secrets import scrub, without_secrets


def save(path: Path, value: object) -> None:
    """Pickle a value to a file atomically, since a worker may die midway and its task be repeated."""
    draft = path.with_suffix(f".{os.urandom(4).hex()}")
    draft.write_bytes(cloudpickle.dumps(value))
    draft.replace(path)


def send_by_value(contract: object, base: Path) -> None:
    """Pickle the modules of a `module:Model` contract whole: a worker may lack them, or have older ones."""
    if isinstance(contract, str) and (module := contract.partition(":")[0]) in sys.modules:
        for name in hash_user_modules(module, base).keys() & sys.modules.keys():
            cloudpickle.register_pickle_by_value(sys.modules[name])


@task(task_run_name="{label}", cache_policy=NO_CACHE, persist_result=False, retries=0)
def pieces(folder: str, share: int, label: str) -> None:
    """Apply the folder's function to one share of its items, and save the results or the error there."""
    here = Path(folder)
    try:
        work = pickle.loads((here / "work").read_bytes())
        items = pickle.loads((here / f"items-{share}").read_bytes())
        return save(here / f"results-{share}", [work(item) for item in items])
    except Exception as error:
        safe = without_secrets(error)
        save(here / f"error-{share}", _safe_to_save(error, safe))
    raise safe


def _safe_to_save(error: Exception, safe: FaroutError) -> Exception:
    """Remove secrets from an error. Only the process that looked them up knows them."""
    if (message := scrub(str(error))) != str(error):
        return type(error)(message) if isinstance(error, FaroutError) else safe
    error.__cause__ = error.__context__ = None
    return error
