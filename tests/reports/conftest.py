from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import farout
from tests.audit.conftest import project  # noqa: F401


@pytest.fixture
def opened(tab, tmp_path):
    """Open HTML from a file. On leaving: every visible chart drew, with no error, request or dialog."""

    @contextmanager
    def open_page(html, width=1150):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page = tab.reset(width, 900)
        page.goto(path.as_uri())
        assert tab.faults == []
        yield page
        blank = page.eval_on_selector_all(
            ".chart",
            """charts => charts
                .filter(chart => chart.checkVisibility())
                .filter(chart => !chart.querySelector(":scope > svg :is(path, rect, circle)"))
                .map(chart => chart.dataset.about)""",
        )
        assert (tab.faults, blank, tab.requests) == ([], [], [path.as_uri()])

    return open_page


@pytest.fixture(scope="session")
def sales():
    """Three shops of different sizes, with slips in rows 11, 21 and 31, a shop of two rows, and a bad row."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(600) + 1000, "shop": np.tile(["north", "south", "west"], 200)})
    frame["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(600), "h")
    frame["visits"] = rng.integers(20, 60, 600)
    level = frame["shop"].map({"north": 100, "south": 300, "west": 900})
    frame["revenue"] = (level + 2 * frame["visits"] + rng.normal(0, 15, 600)).round(2)
    frame.loc[[10, 20, 30], "revenue"] = [38_000.0, 9_800.0, 180_000.0]
    frame.loc[[40, 41], ["shop", "revenue"]] = [["kiosk", 12.5], ["kiosk", 7000.0]]
    frame.loc[50, "visits"] = -1
    return frame


@pytest.fixture(scope="session")
def sales_keys():
    return {
        "key": "id",
        "group_by": "shop",
        "order_by": "day",
        "columns": ["revenue", "visits"],
        "method": "iqr",
        "treat": {"extreme": "cap"},
        "impact": "revenue * 2",
        "contract": {"columns": {"visits": {"checks": {"greater_than_or_equal_to": 0}}}},
        "models": ["revenue ~ visits + shop", {"formula": "revenue ~ visits", "by": "shop"}],
    }


@pytest.fixture(scope="session")
def sales_run(sales, sales_keys):
    return farout.clean(sales, **sales_keys)
