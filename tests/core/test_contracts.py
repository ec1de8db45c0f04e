"""Contracts: which rows are quarantined, and why."""

from datetime import date

import numpy as np
import pandera.pandas as pandera
import pyarrow as pa
import pytest
from pandera.config import _CONTEXT_CONFIG, config_context

import farout
from farout.schemas.outputs import contracts

X = [1.0, 2, 3, 4, 5]


def reasons(contract, **columns):
    result = farout.clean(pa.table({"x": X} | columns), columns="x", method="iqr", contract=contract)
    return dict(zip(result.quarantine["_row"], result.quarantine["_reason"], strict=True))


def test_a_row_lists_every_check_that_it_failed():
    contract = {"columns": {"x": {"checks": {"le": 4}}, "os": {"isin": ["a"]}}, "rules": ["x <> 5"]}
    assert reasons(contract, os=["a", None, "a", "a", "b"]) == {
        2: "os: missing",
        5: "os: isin(['a']); x <> 5; x: less_than_or_equal_to(4)",
    }


@pytest.mark.parametrize("nullable", [True, False])
@pytest.mark.parametrize("values", [list("aabab"), list("aacab"), ["a", None, "b", "a", "a"], [None] * 5])
def test_checking_the_distinct_values_first_changes_no_reason(values, nullable, monkeypatch):
    checks = [pandera.Check.isin(["a", "b"], ignore_na=nullable), pandera.Check.str_matches("[ac]")]
    schemas = [pandera.DataFrameSchema({"os": pandera.Column(checks=c, nullable=True)}) for c in checks]
    column = pa.array(values, pa.string())
    expected = [reasons(contract, os=column) for contract in schemas]
    monkeypatch.setattr("farout.contract.checks._MANY_ROWS", 0)
    assert [reasons(contract, os=column) for contract in schemas] == expected


def test_a_quarantined_row_enters_no_statistic():
    table = pa.table({"x": [1, 2, 3, 4, 5, -1000], "g": list("aaaaab")})
    keys = {"group_by": "g", "min_group_size": 1, "contract": {"columns": {"x": {"ge": 0}}}}
    result = farout.clean(table, columns="x", method="zscore", **keys)
    assert result.fences[["group", "n", "mean"]].values.tolist() == [[{"g": "a"}, 5, 3]]
    assert result.profile["x"]["with"]["min"] == 1


@pytest.mark.parametrize(
    ("dtype", "values", "found"),
    [
        ("int64", [1, -0.7, None, 4, np.inf], {2: "y: not an integer", 5: "y: not an integer"}),
        ("int64", ["1", "2.5", None, "x", "5"], {2: "y: not an integer", 4: "y: not an integer"}),
        ("float64", [1, 2, None, 4, 5], {}),
        ("datetime64[ns]", ["2024-01-02", "soon", None, None, None], {2: "y: not a date or time"}),
        ("date", [date(2024, 1, 2)] * 5, {}),
    ],
)
def test_types_are_checked_by_value_and_never_rounded(dtype, values, found):
    assert reasons({"columns": {"y": {"dtype": dtype, "nullable": True, "coerce": True}}}, y=values) == found


def test_duplicates_are_found_a_million_rows_apart():
    ids = np.arange(1_000_002)
    ids[-1] = 0
    contract = {"columns": {"id": {"unique": True}}}
    result = farout.clean(pa.table({"id": ids, "x": ids % 7}), columns="x", method="iqr", contract=contract)
    assert result.quarantine["_row"].tolist() == [1, 1_000_002]


def test_columns_can_be_unique_together():
    found = reasons({"unique": ["a", "b"]}, a=[1, 1, 1, 2, 2], b=["x", "y", "x", None, None])
    assert found == {1: "a, b: not unique", 3: "a, b: not unique"}


class Trips(pandera.DataFrameModel):
    x: float = pandera.Field(gt=1)
    total: float

    @pandera.dataframe_check
    def covers(cls, frame):
        return frame["total"] >= frame["x"]


def test_a_model_is_taken_as_an_object_or_by_name(tmp_path, monkeypatch):
    assert reasons(Trips, total=[9, 9, 9, 9, 1.0]) == {1: "x: greater_than(1)", 5: "covers"}
    code = "import pandera.pandas as p\nclass Model(p.DataFrameModel):\n    x: int = p.Field(lt=5)\n"
    (tmp_path / "own_contracts.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    assert reasons("own_contracts:Model") == {5: "x: less_than(5)"}


def test_yaml_that_pandera_wrote_is_read(tmp_path):
    schema = pandera.DataFrameSchema({"x": pandera.Column(float, pandera.Check.in_range(2, 4))})
    schema.to_yaml(tmp_path / "contract.yaml")
    assert list(reasons(str(tmp_path / "contract.yaml"))) == [1, 5]


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ({"columns": {"xx": {}}}, "no such column. Did you mean 'x'"),
        ({"columns": {"x": {"nulable": True}}}, "Did you mean 'nullable'"),
        ({"columns": {"x": {"checks": {"greater_then": 1}}}}, "Did you mean 'greater_than'"),
        ({"colums": {}}, "Did you mean 'columns'"),
        ({"columns": {"x": {"dtype": "str"}}}, "is text, but it holds double"),
        ({"columns": {"x": {"str_startswith": "a"}}}, "cannot run"),
        ({"rules": ["x > avg(x)"]}, "Cannot evaluate"),
        (
            pandera.DataFrameSchema({"x": pandera.Column(checks=pandera.Check(lambda s: s.mean() > 9))}),
            "per row",
        ),
    ],
)
def test_a_contract_that_cannot_be_applied_is_refused(contract, message):
    with pytest.raises(farout.InputError, match=message):
        reasons(contract)


def test_a_change_that_breaks_the_contract_is_not_made():
    table = pa.table({"fare": [1, 2, 3, 4, 50], "total": [2, 3, 4, 5, 60], "km": [1, 2, 3, 4, 70]})
    contract = {"columns": {"km": {"ge": 0}}, "rules": ["total >= fare"]}
    result = farout.clean(table, columns=["total", "km"], method="iqr", treat="cap", contract=contract)
    assert result.treated.values.tolist()[-1] == [50, 60, 7]
    assert result.manifest["columns"]["total"]["not_changed"] == {
        "it would break the contract (total >= fare)": 1
    }


def test_changes_that_keep_the_contract_together_are_made():
    table = pa.table({"fare": [1, 2, 3, 4, 50], "total": [2, 3, 4, 5, 60]})
    keys = {"method": "iqr", "treat": "cap", "contract": {"rules": ["total >= fare"]}}
    assert farout.clean(table, columns=["total", "fare"], **keys).treated.values.tolist()[-1] == [7, 8]


def test_a_required_cell_is_not_blanked():
    keys = {"columns": "x", "method": "iqr", "treat": "blank", "contract": {"columns": {"x": {}}}}
    assert farout.clean(pa.table({"x": [1, 2, 3, 4, 90]}), **keys).treated["x"].tolist()[-1] == 90


@pytest.mark.parametrize("values", [[-1, 1, 2, 3, 4, 5, 12, 90], [1, 2, 3, 4]])
def test_the_outputs_meet_their_own_contracts(values):
    keys = {"columns": "x", "method": "iqr", "treat": "cap", "contract": {"columns": {"x": {"ge": 0}}}}
    result = farout.clean(pa.table({"x": values}), **keys)
    for name, contract in contracts().items():
        assert len(contract.validate(getattr(result, name))) == result.arrow(name).num_rows
    with pytest.raises(pandera.errors.SchemaError):
        contracts()["fences"].validate(result.fences.assign(lower=1000.0))


@pytest.mark.parametrize(
    "setting",
    [{"validation_enabled": False}, {"validation_depth": "SCHEMA_ONLY"}, {"validation_depth": "DATA_ONLY"}],
    ids=str,
)
def test_panderas_own_switches_do_not_turn_a_contract_off(setting, monkeypatch):
    """PANDERA_VALIDATION_* sets the default of this context variable, which every thread starts from."""
    with config_context(**setting):
        switched = _CONTEXT_CONFIG.get()
    monkeypatch.setattr("pandera.config._CONTEXT_CONFIG", type(_CONTEXT_CONFIG)(switched))
    contract = {"columns": {"y": {"nullable": False, "checks": {"greater_than": 0}}}}
    assert reasons(contract, y=[1, -1, None, 1, 1]) == {2: "y: greater_than(0)", 3: "y: missing"}
