"""The verdict of `simmi prediction` names the tests that disagree with it."""

from dataclasses import replace

import pytest
from support import HERE

import simmi


def with_p(case, table, row, p):
    """A case whose tests all agree, with one p-value changed. `row` gives the table's first columns."""
    result = simmi.prediction_bias(HERE / "published/linear" / case / "data.csv", group="group", criterion="y")
    assert "Against that" not in result.verdict
    changed = getattr(result, table).copy()
    changed.loc[(changed.iloc[:, : len(row)] == row).all(axis=1), "pvalue"] = p
    return replace(result, **{table: changed})


@pytest.mark.parametrize(
    ("case", "table", "row", "p", "words"),
    [
        ("p3_case_one", "lr_tests", ["scalar", "metric"], 0.01, "scalar fits worse than metric (p = .010)"),
        ("p3_case_one", "lr_tests", ["case_one", "strict"], 0.02, "case_one fits worse than strict (p = .020)"),
        ("p3_case_one", "models", ["configural"], 0.03, "the configural model is rejected (p = .030)"),
        ("p3_case_one", "regression_tests", ["slopes_and_intercepts"], 0.2, "finds no difference (p = .200)"),
        ("p3_case_two", "regression_tests", ["slopes_and_intercepts"], 0.04, "finds a difference (p = .040)"),
        ("p3_case_two", "models", ["strict"], 0.3, "the strict model fits (p = .300)"),
        ("p3_case_two", "lr_tests", ["case_two_constrained", "case_two"], 0.01, "constrained fits worse"),
    ],
)
def test_a_test_that_disagrees_is_named(case, table, row, p, words):
    assert words in with_p(case, table, row, p).verdict.partition("Against that: ")[2]
