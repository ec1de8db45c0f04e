"""Tell the user what parsing assumed, and which setting would keep the rows that it rejected."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from farout.sources.parsing.counts import CellCounts
from farout.sources.parsing.dates import DateParser
from farout.sources.parsing.inference import Parser, TextParser
from farout.sources.parsing.numbers import NumberParser

_MARKED = re.compile(r"[-\d.,]+ ([A-Za-z]{1,3})")
_ABBREVIATION = re.compile(r"[A-Za-z/.]{1,4}|[A-Z]{5,6}|#[A-Z/0]{3,6}[!?]")
"""Such as QNS or #DIV/0!. Longer text may be private, and notices are shown widely."""
_REJECTS_SEARCHED = 1_000
_NAMED = 3


def notices(columns: Sequence[tuple[str, CellCounts, Parser]], rejects: pa.Table | None) -> tuple[str, ...]:
    """Return one notice for each kind of remark, with the columns that it applies to."""
    names, marks = defaultdict[str, list[str]](list), defaultdict[str, Counter[str]](Counter)
    strays = defaultdict[str, list[str]](list)
    for reject in rejects[:_REJECTS_SEARCHED].to_pylist() if rejects else ():
        strays[reject["reason"].rpartition(" is not a ")[0]].append(reject["raw"].strip())
    for name, counts, parser in columns:
        for remark, found in (*_assumptions(counts, parser), *_remedies(counts, parser, strays[name])):
            names[remark].append(name)
            marks[remark] += found
    return tuple(_notice(remark, names[remark], marks[remark]) for remark in names)


def _notice(remark: str, names: list[str], marks: Counter[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    commonest = _listed(mark for mark, _ in marks.most_common())
    return f"In {_listed(names)}{more}, {remark.format(marks=commonest, n=marks.total())}"


def _assumptions(counts: CellCounts, parser: Parser) -> Iterator[tuple[str, Counter[str]]]:
    """Yield each thing that the parser assumes and the cells do not show, with the marks concerned."""
    if isinstance(parser, TextParser):
        return
    if counts.withheld:
        unlisted = Counter({next(iter(counts.marks)): counts.withheld - counts.marks.total()})
        yield "marks such as {marks} are read as missing values ({n:,} in all).", counts.marks + unlisted
    if counts.footnotes:
        yield "values are read without footnote marks such as {marks} ({n:,} in all).", counts.footnotes
    if isinstance(parser, DateParser) and counts.dates["short_year"]:
        years = f"{parser.first_year} to {parser.first_year + 99}"
        yield f"two-digit years are read as {years}. To change that, set `first_year` in `source`.", Counter()
    if isinstance(parser, NumberParser) and parser.unit:
        bare = (not spelled.unit and not spelled.special for spelled in counts.spellings(parser.decimal))
        if any(bare):
            yield f"only some numbers carry {parser.unit!r}. The others are taken to be in it too.", Counter()


def _remedies(counts: CellCounts, parser: Parser, strays: list[str]) -> Iterator[tuple[str, Counter[str]]]:
    """Yield the settings that would parse more of a column, with the marks that each should list."""
    marked, unit = Counter[str](), getattr(parser, "unit", "")
    for shape, count in counts.numbers.items():
        if (found := _MARKED.fullmatch(shape)) and found[1] != unit:
            marked[found[1]] += count
    if 0 < 2 * marked.total() < counts.numbers.total() > counts.values / 2 and not counts.role.label:
        yield (
            "numbers followed by {marks} are not read as numbers. If those marks leave a number as it is, "
            "add them to `footnotes` in `source`.",
            marked,
        )
    if words := Counter(filter(_ABBREVIATION.fullmatch, strays)):
        yield (
            "text such as {marks} quarantines its row. If it only means that the value is missing, "
            "add it to `null_values` in `source`.",
            words,
        )


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(repr, list(texts)[:_NAMED]))
