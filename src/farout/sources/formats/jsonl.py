"""JSON Lines, or one JSON array of objects. Each key is a column, and a nested value stays JSON text."""

import glob
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import duckdb

from farout import sql
from farout.engine.names import folded
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.sources.parsing.batches import TextBatch
from farout.sources.parsing.inference import Hints
from farout.sources.request import MAX_LINE_BYTES, DataFile, Request, batch_rows, check_width
from farout.sources.roles import names_a_postcode, names_an_identifier
from farout.sources.text import streams
from farout.sources.text.files import FileTable, read_files

_LONG_NUMBER = r'([^\\]"\s*:\s*)(-?[1-9][0-9.]{18,}|-?0\.0*[1-9][0-9]{17,})(\s*[,}])'
"""A key's value with more digits than a float is written with."""


def read(files: Sequence[DataFile], request: Request) -> Snapshot:
    with request.duckdb() as connection:
        # With more threads, the order in which keys are first seen would be left to chance.
        connection.execute("set threads = 1")
        tables, text, pointed = [], dict[str, str](), set[str]()
        for file in files:
            table, shape = _table(file, request, connection)
            tables.append(table)
            # An id in quotes was meant as text. An amount in quotes is how JSON keeps decimals exact.
            quoted = (name for name, kind in shape.items() if kind == "VARCHAR")
            text |= {name: "text" for name in quoted if names_an_identifier(name) or names_a_postcode(name)}
            pointed |= {name for name, kind in shape.items() if kind != "VARCHAR"}
        connection.execute(f"set threads = {request.work.threads}")
        snapshot = read_files(tables, request, Hints(types=text, pointed=pointed), totals=False)
    first: dict[str, str] = {}
    twins = [(first[folded(n)], n) for n in snapshot.schema.names if first.setdefault(folded(n), n) != n]
    notices = [f"The keys {one!r} and {other!r} are separate columns." for one, other in twins[:5]]
    return replace(snapshot, notices=(*snapshot.notices, *notices))


def _table(
    file: DataFile, request: Request, connection: duckdb.DuckDBPyConnection
) -> tuple[FileTable, dict[str, object]]:
    if not (start := streams.first_text(file, request.source.encoding).lstrip()):
        raise InputError(f"{file.name} is empty. Check the export.")
    path = _as_utf8(file, request)
    if start.startswith("[") and not _last_bytes(path).endswith(b"]"):  # DuckDB would take the rows so far
        raise InputError(f"{file.name} is not valid JSON: it ends before its closing ]. Export it again.")
    objects = (
        f"read_json_objects({sql.literal(glob.escape(str(path)))}, hive_partitioning = false, "
        f"format = '{'array' if start.startswith('[') else 'unstructured'}', compression = 'uncompressed', "
        f"maximum_object_size = {MAX_LINE_BYTES})"
    )
    with _explained(file, request):
        [(structure, others, long_numbers, rows)] = connection.sql(
            f"select json_group_structure(json), count_if(json not like '{{%'), "
            f"count_if(regexp_matches(json::varchar, '{_LONG_NUMBER}')), count(*) from {objects}"
        ).fetchall()
    shape = json.loads(structure or "null")
    if others or not shape or not isinstance(shape, dict):
        raise InputError(f"{file.name} does not hold rows. Write one JSON object, {{...}}, on each line.")
    check_width(len(shape), file.name)
    pointers = [sql.literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in shape]
    extracted = f"json_extract_string(json, [{', '.join(pointers)}]) as cells"
    if long_numbers:  # DuckDB would round them, so they are put in quotes first
        quoted = f"""regexp_replace(json::varchar, '{_LONG_NUMBER}', '\\1"\\2"\\3', 'g')"""
        extracted += f", json_extract_string({quoted}, [{', '.join(pointers)}]) as exact"
    cells = ", ".join(
        f"{'exact' if long_numbers and kind == 'DOUBLE' else 'cells'}[{place}] as c{place}"
        for place, kind in enumerate(shape.values(), 1)
    )
    query = f"select {cells} from (select {extracted} from {objects})"
    size = batch_rows(len(shape), path.stat().st_size // rows)

    def batches() -> Iterator[TextBatch]:
        with _explained(file, request):
            yield from map(TextBatch, connection.sql(query).to_arrow_reader(size))

    return FileTable(file, list(shape), batches, {"encoding": request.source.encoding}), shape


def _as_utf8(file: DataFile, request: Request) -> Path:
    """Copy the text to scratch space as plain UTF-8, which DuckDB needs."""
    path = Path(mkdtemp(dir=request.work.scratch)) / "text"
    with path.open("w", encoding="utf-8", newline="") as copy:
        copy.writelines(streams.decoded_text(file, request.source.encoding))
    return path.absolute()


def _last_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1024, 0))
        return file.read().rstrip()


@contextmanager
def _explained(file: DataFile, request: Request) -> Iterator[None]:
    try:
        yield
    except duckdb.InvalidInputException as error:
        # Python's parser names the line, and tells a wrong encoding from wrong JSON.
        for number, line in enumerate(streams.lines(file, request.source.encoding), 1):
            if number == 1 and (line.strip() == "{" or line.startswith("[")):
                break
            try:
                json.loads(line.strip() or "{}")
            except ValueError as fault:
                cause = getattr(fault, "msg", fault)
                raise InputError(f"{file.name}, line {number}: not JSON: {cause}. Fix that line.") from None
        cause = re.sub(r'.*in file ".*?", ', "", str(error).split("\n")[0]).split(". ")[0]
        raise InputError(f"{file.name} is not valid JSON: {cause}. Fix it, or export it again.") from None
