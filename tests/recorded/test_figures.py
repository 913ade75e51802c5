"""No released key of the JSON goes, and no figure moves, without someone meaning it."""

import json

import pytest

from tests.recorded.cases import CASES, RECORD, figures_of

RECORDED = json.loads(RECORD.read_text(encoding="utf-8"))
SLOW = ("top-k assessed", "top-k compared")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow) if name in SLOW else name for name in CASES]
)
def test_the_figures_are_those_on_record(name, shared):
    figures = figures_of(CASES[name]())
    # A fit stops within a tolerance, which each processor reaches by its own roundings.
    expected = pytest.approx(RECORDED[name], rel=1e-4, abs=1e-7)
    assert {path: figures.get(path) for path in RECORDED[name]} == expected
