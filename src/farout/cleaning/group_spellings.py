"""Point out groups whose names differ only in letter case, outer spaces or how accents are stored."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from farout import sql
from farout.stats.types import is_text


def spelling_notices(group_keys: pa.Table) -> Iterator[str]:
    """Yield a notice for each `group_by` column in which some names are spelt in several ways."""
    for name, column in zip(group_keys.column_names, group_keys.columns, strict=True):
        if not is_text(column.type):
            continue
        written = pc.unique(column.cast(pa.large_string())).drop_null()
        is_ascii = pc.all(pc.string_is_ascii(written)).as_py()
        composed = written if is_ascii else pc.utf8_normalize(written, "NFC")
        if (folded := pc.utf8_lower(pc.utf8_trim_whitespace(composed))).equals(written):
            continue
        value = sql.identifier(name) if composed.equals(written) else f"nfc_normalize({sql.identifier(name)})"
        counts = pc.value_counts(folded)
        if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
            first = ", ".join(map(repr, written.filter(pc.equal(folded, repeated[0]))[:4].to_pylist()))
            more = (
                f", and so are the spellings of {len(repeated) - 1:,} more names" if len(repeated) > 1 else ""
            )
            yield (
                f"In {name!r}, {first} are separate groups{more}. To join them, write "
                f"`lower(trim({value}))` under `group_by`, in place of the column."
            )
