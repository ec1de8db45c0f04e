"""A schema means in farout what it means in Pandera, or is refused by the name of the feature."""

from datetime import date
from decimal import Decimal

import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandera.pandas import Check, Column, DataFrameSchema, Index, Parser

import farout
from farout.contract.checks import Checker
from farout.contract.duplicates import repeated_rows
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Workspace
from farout.schemas.contract import load_contract

TEXT = pd.StringDtype("python", na_value=float("nan"))


def failing(contract, table):
    """The rows, from 0, that farout quarantines."""
    table = pa.table(table)
    checker, snapshot = Checker.bind(load_contract(contract, None), table.schema), Snapshot.of_table(table)
    rows = {int(row) for failure in checker.failures(table) for row in failure.position}
    return sorted(rows.union(*(repeated_rows(snapshot, u, Workspace()) - 1 for u in checker.unique)))


@pytest.mark.parametrize(
    ("column", "values", "rows"),
    [
        (Column(str, Check.str_matches(r"^\w+$")), ["Zoë", "a b", "李"], [1]),
        (Column(str, Check.str_matches(r"(?=.*\d)(?!x)")), ["a1", "x1", "a"], [1, 2]),
        (Column(str, Check(lambda s: s.str.contains(r"(?<=é)\d"))), ["é1", "e1"], [1]),
        (Column(int, Check(lambda s: s % 2 == 0), nullable=True), [2, 3, None], [1]),
        (Column("Int64", Check(lambda s: s % 2 == 0), nullable=True), [2**60 + 1, 2, None], [0]),
        (Column(str, Check.isin(["a"]), parsers=Parser(lambda s: s.str.strip())), [" a ", "b"], [1]),
        (Column(float, Check.lt(9), parsers=Parser(lambda s: s.str[1:]), coerce=True), ["$5", "$x"], [1]),
        (Column(float, Check.gt(0), default=1.0), [None, -1.0], [1]),
        (Column(pd.CategoricalDtype(["a", "b"]), nullable=True), ["a", "c", None], [1]),
        (Column(pd.CategoricalDtype(["lo", "hi"], ordered=True), Check.ge("hi")), ["lo", "hi"], [0]),
        (Column("uint8"), [0, -1, 255, 256], [1, 3]),
        (Column("UInt32", nullable=True), [None, -1.0, 2.0], [1]),
        (Column(pandera.Decimal(4, 2)), [Decimal("1.255"), Decimal("99.99"), Decimal(100)], [0, 2]),
        (Column(checks=Check.le(Decimal("1.1"))), [Decimal("1.1"), Decimal("1.2")], [1]),
        (Column(date, Check.ge(date(2024, 1, 2))), [date(2024, 1, 1), date(2024, 1, 2)], [0]),
        (
            Column("datetime64[ns, UTC]", Check.gt(pd.Timestamp("2024", tz="UTC"))),
            ["2025-01-01", "2023"],
            [1],
        ),
        (Column("timedelta64[ns]", Check.lt(pd.Timedelta("1h"))), ["5min", "2h", "soon"], [1, 2]),
        (Column(str, Check.str_length(2, 2), coerce=True), [12, 123], [1]),
        (Column(bool, coerce=True), [0, 1, 2], [2]),
        (Column(float, Check.gt(0, ignore_na=False), nullable=True), [None, 1.0], [0]),
        (Column(str, Check.str_startswith("a"), nullable=True), [None, None], []),
        (Column(int, unique=True, report_duplicates="exclude_first"), [1, 2, 1, 1], [2, 3]),
        (Column(float, unique=True, nullable=True), [float("nan"), float("nan"), 1], []),
    ],
)
def test_columns(column, values, rows):
    assert failing(DataFrameSchema({"v": column}), {"v": values}) == rows


@pytest.mark.parametrize(
    ("schema", "rows"),
    [
        (DataFrameSchema(index=Index(int, Check.gt(1), name="id")), [0]),
        (DataFrameSchema(index=Index(int)), []),
        (
            DataFrameSchema(
                {"v": Column(checks=Check.lt(6)), "v|w": Column(checks=Check.gt(-1), regex=True)}
            ),
            [1, 2],
        ),
        (DataFrameSchema(dtype="uint8"), [1]),
        (DataFrameSchema({"v": Column(checks=Check.gt(0))}, parsers=Parser(lambda frame: frame.abs())), []),
        (DataFrameSchema({"id": Column(), "v": Column()}, strict="filter", drop_invalid_rows=True), []),
    ],
)
def test_schemas(schema, rows):
    assert failing(schema, {"id": [1, 2, 3], "v": [5, -6, 7]}) == rows


@pytest.mark.parametrize(
    ("schema", "feature"),
    [
        (DataFrameSchema({"v": Column()}, strict="filter"), "`strict: filter`"),
        (DataFrameSchema({"w": Column(int, default=0)}, add_missing_columns=True), "`add_missing_columns`"),
        (DataFrameSchema(index=Index(int, Check.gt(1))), "`index`"),
        (DataFrameSchema({"v": Column(unique=True, parsers=Parser(abs))}), "`unique` after a parser"),
        (DataFrameSchema(parsers=Parser(lambda frame: frame[1:])), "parser .* one row for each row"),
        (DataFrameSchema({"v": Column(complex)}), "dtype complex"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(schema, feature):
    with pytest.raises(farout.InputError, match=feature):
        failing(schema, {"id": [1, 2, 3], "v": [5, -6, 7]})


@pytest.mark.parametrize("minimal", [True, False])
def test_all_that_pandera_writes_is_read(tmp_path, minimal):
    columns = {"v": Column(float, [Check.gt(0), Check.lt(9)], default=1.0)}
    DataFrameSchema(columns, index=Index(int, Check.lt(3), name="id")).to_yaml(
        tmp_path / "c.yaml", minimal=minimal
    )
    table = pa.table({"id": [1, 2, 3], "v": [None, -1.0, 2.0]})
    result = farout.clean(table, columns="v", method="iqr", contract=str(tmp_path / "c.yaml"))
    assert result.quarantine["_row"].tolist() == [2, 3]
    assert "change no stored value" in result.manifest["notices"][0]


def test_a_column_of_digits_is_read_as_the_text_that_its_contract_asks_for(tmp_path):
    (tmp_path / "t.csv").write_text("x,area\n1,1.50\n2,12345\n")
    contract = {"columns": {"area": {"dtype": "str", "str_length": {"max_value": 4}}}}
    assert farout.clean(tmp_path / "t.csv", method="iqr", contract=contract).treated["area"].tolist() == [
        "1.50"
    ]


SMALL = st.integers(-3, 6)
WORDS = st.sampled_from(["Zoë", "zoe", " a", "A1", "é9", "", "李 x", "٣"])
NUMBER_CHECKS = st.one_of(
    *(st.builds(check, SMALL, ignore_na=st.booleans()) for check in (Check.gt, Check.le, Check.ne)),
    st.builds(Check.in_range, st.just(-1), st.integers(0, 5), include_max=st.booleans()),
    st.builds(Check.isin, st.lists(SMALL, min_size=1)),
    st.sampled_from([Check(lambda s: s % 2 == 0), Check(lambda v: v != 1, element_wise=True)]),
)
PATTERNS = st.sampled_from([r"^\w+$", r"\d", r"(?i)ZO[eË]", r"(?=.*\d)\w", r"\s", r"\b9"])
TEXT_CHECKS = st.one_of(
    st.builds(Check.str_matches, PATTERNS, ignore_na=st.booleans()),
    st.builds(Check.str_contains, PATTERNS),
    st.builds(Check.notin, st.lists(WORDS, min_size=1)),
    st.builds(Check.str_length, st.integers(0, 2), st.integers(2, 3)),
    st.just(Check(lambda s: s.str.isalpha())),
)
KINDS = {
    "int": ("int64", SMALL, NUMBER_CHECKS, abs),
    "masked": ("Int64", st.none() | SMALL, NUMBER_CHECKS, abs),
    "float": ("float64", st.none() | SMALL.map(lambda n: n / 2), NUMBER_CHECKS, abs),
    "text": (TEXT, st.none() | WORDS, TEXT_CHECKS, lambda s: s.str.strip().str.lower()),
}


@st.composite
def schemas_and_frames(draw):
    columns, frame = {}, {}
    for name in draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, unique=True)):
        dtype, values, checks, parser = KINDS[name]
        frame[name] = pd.Series(draw(st.lists(values, min_size=8, max_size=8)), dtype=dtype)
        extra = draw(
            st.sampled_from([{}, {"parsers": Parser(parser)}])
            | st.builds(dict, default=values)
            | st.builds(
                dict, unique=st.just(True), report_duplicates=st.sampled_from(["all", "exclude_last"])
            )
        )
        stated = None if name == "text" else dtype
        columns[name] = Column(
            stated, draw(st.lists(checks, max_size=2)), nullable=draw(st.booleans()), **extra
        )
    across = [Check(lambda frame: frame["int"] >= frame["float"])] * ({"int", "float"} <= set(frame))
    return DataFrameSchema(columns, checks=across), pd.DataFrame(frame)


@given(schemas_and_frames())
def test_the_same_rows_fail_as_in_pandera(case):
    schema, frame = case
    try:
        schema.validate(frame, lazy=True)
        expected = []
    except pandera.errors.SchemaErrors as errors:
        expected = sorted(set(errors.failure_cases["index"].dropna()))
    assert failing(schema, pa.Table.from_pandas(frame)) == expected
