"""results/findings.py, on made-up summaries whose answers are known, and on the committed ones."""

import importlib.util
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from support import ROOT

RESULTS = ROOT / "results"
SIZES = np.array([100, 200, 400, 800, 1600, 3200])

_spec = importlib.util.spec_from_file_location("findings", RESULTS / "findings.py")
findings = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(findings)


def power_curve(n_for_80):
    """Cells whose power is .8 at exactly this n, with a probit that is linear in the root of n."""
    probits = ndtri(0.8) + 2 * (np.sqrt(SIZES / n_for_80) - 1)
    return pd.DataFrame({"n": SIZES, "power": ndtr(probits)})


def power_study(needed):
    """`needed` maps (items, size of DIF) to the n for 80% power. The other rows must not affect the rule."""
    parts = []
    for (items, size), n in needed.items():
        design = {"method": "stepwise", "test.items": items, "dif.threshold": size, "dif.count": 1, "dif.loading": 0}
        parts.append(power_curve(n).assign(**design))
        for other in ({"method": "raykov-bh"}, {"dif.count": 2}, {"dif.loading": 0.5}):
            parts.append(power_curve(n / 2).assign(**design | other))
    return pd.concat(parts)


@pytest.mark.parametrize("n", [130, 400, 777, 3000])
def test_crossing_recovers_a_known_size(n):
    assert findings.crossing(power_curve(n)[::-1], "power", 0.8) == pytest.approx(n)


def test_crossing_takes_the_first_of_several():
    rows = pd.DataFrame({"n": [100, 400, 900, 1600], "fdr": [0.3, 0.7, 0.4, 0.9]})
    assert findings.crossing(rows, "fdr", 0.5) == pytest.approx(15**2)


@pytest.mark.parametrize(("n", "words"), [(60, "under 100"), (5000, "over 3,200"), (1234, "1,200")])
def test_sizes_are_rounded_and_never_extrapolated(n, words):
    rows = power_curve(n)
    assert findings.people(findings.crossing(rows, "power", 0.8), rows) == words


@pytest.mark.parametrize(
    ("error_rates", "least"),
    [
        ([0.05, 0.025, 0.075, 0.05], "50"),
        ([0.09, 0.05, 0.05, 0.05], "100"),
        ([0.05, 0.05, 0.02, 0.05], "500"),
        ([0.05, 0.05, 0.05, 0.08], "over 500"),
    ],
)
def test_a_size_is_valid_only_if_every_larger_one_is(error_rates, least):
    assert findings.least_valid_n(pd.DataFrame({"n": [50, 100, 200, 500], "fwer": error_rates})) == least


def test_the_power_rule_recovers_a_known_law():
    needed = {(items, size): 300 / size**2 for items in (10, 20) for size in (0.4, 0.6, 1.0)}
    needed[5, 0.6] = 1.25 * needed[10, 0.6]
    rule = findings.power_rule(power_study(needed), 0.8)
    assert str(rule) == "300 / size^2.00"
    assert rule.designs == 6
    assert rule.worst_error == pytest.approx(0, abs=1e-9)
    assert rule.extra_for_five_items == pytest.approx(0.25)


def test_the_rules_error_is_that_of_a_design_left_out():
    needed = {(items, size): 300 / size**2 for items in (5, 10, 20) for size in (0.4, 0.6, 1.0)}
    needed[40, 0.6] = 1.1 * needed[10, 0.6]
    assert findings.power_rule(power_study(needed), 0.8).worst_error == pytest.approx(0.1)


def test_power_lost_is_matched_by_cell():
    rows = pd.DataFrame(
        {
            "cell": [1, 2, 2, 1],
            "method": ["stepwise", "stepwise", "raykov-bh", "raykov-bh"],
            "power": [0.5, 0.9, 0.8, 0.7],
        }
    )
    assert findings.power_lost(rows)["lost"].to_dict() == pytest.approx({1: 0.2, 2: -0.1})


def test_the_page_is_what_the_summaries_give():
    assert (RESULTS / "README.md").read_text(encoding="utf-8") == findings.page(findings.read_studies())


def test_the_worst_fdr_on_the_page_is_the_worst_in_the_summary():
    page = (RESULTS / "README.md").read_text(encoding="utf-8")
    sentence = re.search(r"At n = 4,000 the worst FDR.*", page)[0]
    stated = {method: float(fdr) for fdr, method in re.findall(r"(\.\d+) for `(.+?)`", sentence)}
    summary = pd.read_csv(RESULTS / "methods/summary.csv")
    worst = summary[summary["sample.n"] == 4000].groupby("method")["item_fdr"].max()
    assert stated == pytest.approx(worst.to_dict(), abs=0.005)


def test_the_purification_figure_plots_the_measure_that_the_page_discusses():
    summary = pd.read_csv(RESULTS / "check-purification/summary.csv")
    one_way = summary.query("`dif.direction` == 'same' and method == 'mantel-haenszel+unpurified+none'")
    plotted = findings.purification_figure(summary).axes[0].lines[0].get_ydata()
    assert list(plotted) == one_way["item_false_positive_rate"].tolist()
    assert "(purification.png)" in (RESULTS / "README.md").read_text(encoding="utf-8")
