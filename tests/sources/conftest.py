from dataclasses import dataclass

import pyarrow as pa
import pytest

from farout.engine.snapshot import Snapshot, decoded
from farout.engine.workspace import Workspace
from farout.schemas.sections.source import Source
from farout.sources.extract import extract


@dataclass
class Read:
    snapshot: Snapshot
    table: pa.Table

    def __getitem__(self, name):
        return self.table[name].to_pylist()

    @property
    def told(self):
        return " ".join(self.snapshot.notices)

    @property
    def rejects(self):
        rejects = self.snapshot.rejects
        return [] if rejects is None else [tuple(row.values()) for row in rejects.to_pylist()]


@pytest.fixture
def read(tmp_path):
    """Extract a source whose paths start at `tmp_path`."""

    def run(path=None, key=(), labels=(), measures=None, **settings):
        source = Source(**({"path": path} if path else {}), **settings)
        work = Workspace(tmp_path / ".scratch", threads=2)
        snapshot = extract(source, tmp_path, key, work, labels, measures=measures)
        pieces = (decoded(snapshot.read(piece), snapshot.schema) for piece in snapshot.pieces)
        return Read(snapshot, pa.concat_tables(pieces))

    return run


@pytest.fixture
def read_text(read, tmp_path):
    """Save text or bytes as a file, and extract it."""

    def run(content, name="table.csv", **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(name, **settings)

    return run


@pytest.fixture
def small_batches(monkeypatch):
    """Hand text over some forty cells at a time, so that small files cross batch boundaries."""
    monkeypatch.setattr("farout.sources.request._BATCH_CELLS", 40)
