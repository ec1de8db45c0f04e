"""Apply a source's `types` to a table that has types already, such as a database's or a Parquet file's."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from farout.engine.names import folded, match_column
from farout.engine.snapshot import Snapshot, decoded
from farout.errors import InputError
from farout.sources.parsing.batches import TextBatch
from farout.sources.parsing.conversion import convert
from farout.sources.parsing.inference import Hints
from farout.sources.request import Request
from farout.stats.types import is_numeric, is_text

_HAS_TYPE = {"text": is_text, "number": is_numeric, "date": pa.types.is_temporal}


def retyped(snapshot: Snapshot, request: Request) -> Snapshot:
    """Parse the columns under `types` from their text, as those of a CSV file are."""
    source, schema = request.source, snapshot.schema
    # In a query over files, `types` may name columns that the result leaves out.
    in_result = set(map(folded, schema.names)) if source.query and not source.url else None
    named = {n: kind for n, kind in source.types.items() if in_result is None or folded(n) in in_result}
    types = {match_column(name, schema.names, "types"): kind for name, kind in named.items()}
    types = {name: kind for name, kind in types.items() if not _HAS_TYPE[kind](schema.field(name).type)}
    if not types:
        return snapshot
    as_text = pa.schema(pa.field(f.name, pa.string()) if f.name in types else f for f in schema)

    def batches() -> Iterator[TextBatch]:
        for piece in snapshot.pieces:
            try:
                table = decoded(snapshot.read(piece), as_text)
            except pa.ArrowException as error:
                raise InputError(f"Cannot apply `types`: {error}. Convert the column in a `query`.") from None
            yield from map(TextBatch, table.to_batches())

    request = replace(request, source=source.model_copy(update={"types": types}))
    typed = convert(as_text, batches, request, Hints(types=dict.fromkeys(schema.names, "text")))
    return replace(
        typed,
        fingerprint=snapshot.fingerprint,
        details=snapshot.details | typed.details,
        notices=(*snapshot.notices, *typed.notices),
    )
