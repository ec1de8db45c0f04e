"""The user's own Python modules that a contract is made of."""

from __future__ import annotations

import ast
import hashlib
import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

_imported: dict[str, str] = {}
"""The digest that each module had when a contract was last loaded from it."""
_lock = threading.RLock()


def hash_user_modules(module: str, base: Path) -> dict[str, str]:
    """Hash the text of a user's module, and of each that it imports. Nothing is run.

    Installed libraries are left out, but for the module's own package.
    """
    others = sys.stdlib_module_names | {"farout"}
    found, seen, waiting = {}, set[str](), [module]
    with _searching(base):
        while waiting:
            if (name := waiting.pop()) in seen:
                continue
            seen.add(name)
            is_own = _top(name) == _top(module)
            if _top(name) in others and not is_own:
                continue
            if not (spec := _find(name) or (_loaded(name) if name == module else None)):
                continue
            waiting += [name.rpartition(".")[0]] if "." in name else []
            path = Path(spec.origin or "")
            if path.is_file() and (is_own or not _is_installed(path, spec, base)):
                text = path.read_bytes()
                found[name] = hashlib.sha256(text).hexdigest()
                waiting += _imports(text, spec.parent) if path.suffix == ".py" else []
    return dict(sorted(found.items()))


def import_current(module: str, base: Path) -> ModuleType:
    """Import a module, and do so again if it or one that it imports has been edited since."""
    with _searching(base):
        importlib.invalidate_caches()
        digests = hash_user_modules(module, base)
        if edited := [name for name, current in digests.items() if _imported.get(name, current) != current]:
            # The rest may be libraries that are checked out elsewhere, and do not survive a second import.
            near = [name for name in digests if PathFinder.find_spec(_top(name), [str(base)])]
            packages = set(filter(_find, map(_top, (module, *edited, *near))))
            for name in [name for name in list(sys.modules) if _top(name) in packages]:
                del sys.modules[name]
        _imported.update(digests)
        return importlib.import_module(module)


@contextmanager
def _searching(base: Path) -> Iterator[None]:
    with _lock:
        sys.path.insert(0, str(base))
        try:
            yield
        finally:
            sys.path.remove(str(base))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _find(name: str) -> ModuleSpec | None:
    """Find a module's spec without running the packages above it, as `importlib.util.find_spec` would."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
    folders = list(getattr(_find(parent), "submodule_search_locations", None) or ())
    if not (found := PathFinder.find_spec(last, folders)):
        return None
    spec = ModuleSpec(name, None, origin=found.origin)
    if found.submodule_search_locations is not None:
        spec.submodule_search_locations = [str(Path(folder, last)) for folder in folders]
    return spec


def _loaded(name: str) -> ModuleSpec:
    """Find a module that is loaded but that no import would find, such as the running script."""
    return ModuleSpec(name, None, origin=getattr(sys.modules.get(name), "__file__", None))


def _is_installed(path: Path, spec: ModuleSpec, base: Path) -> bool:
    root = path.parents[spec.name.count(".") + (spec.submodule_search_locations is not None)]
    return root != base and (root.name in ("site-packages", "dist-packages") or any(root.glob("*.dist-info")))


def _imports(text: bytes, package: str | None) -> Iterator[str]:
    """List the names that a module imports, also inside functions. Some may not be modules."""
    with suppress(SyntaxError, ValueError):  # importing it gives the error
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    origin = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
