"""Write README.md and its figures in this folder from the studies' summaries: `make findings`.

Every number on the page is computed here or in findings.md.j2, which has the words around them.
"""

import json
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from simmi.files import write_whole
from simmi.report.common.figures import ERRORS_IN_BAND, GUIDE, legend, line_style, panels, rendered
from simmi.report.common.tables import as_markdown

HERE = Path(__file__).parent
DEFAULT = "stepwise"
PUBLISHED = "raykov-bh"
LEVEL = 0.05
VALID_ERROR_RATES = (0.025, 0.075)  # Bradley's (1978) liberal criterion
POWER_TARGETS = (0.8, 0.9)
RATE_LIMITS = (0.0005, 0.9995)  # which keep a probit finite
FEWEST_ITEMS_IN_RULE = 10  # a shorter test needs more people
NO_POWER = 0.1  # a test that never rejects more often than this has none to speak of

# Names for the studies' conditions, in the order of their grids.
FLAWS = [
    "nothing",
    "guessing of .2",
    "guessing that varies by item",
    "skew in both groups",
    "skew in the focal group",
    "a second dimension",
    "probit data",
    "clusters of 25, ICC .2",
]
KINDS_OF_TEST = ["graded, 5 categories", "binary and partial credit", "three testlets", "three factors"]
KINDS_OF_DIF = ["no DIF", "1 threshold", "3 thresholds", "the 3 steepest", "2, balanced", "2 loadings"]


def read_summary(path: Path) -> pd.DataFrame:
    """With `n` for the focal group's size, `equal` for equal groups, and `gap` for the distance between the means."""
    rows = pd.read_csv(path)
    if "sample.n" in rows:
        sizes = rows["sample.n"].map(lambda written: np.ravel(json.loads(str(written))))
        rows["n"] = sizes.str[-1]
        rows["equal"] = sizes.map(len) == 1
    if "sample.means" in rows:
        rows["gap"] = rows["sample.means"].map(lambda means: abs(json.loads(means)[-1]))
    return rows


def of_method(rows: pd.DataFrame, method: str) -> pd.DataFrame:
    return rows[rows["method"] == method]


# Numbers as text


def rate(value: float, digits: int = 2) -> str:
    """Without a leading zero."""
    return f"{value:.{digits}f}".removeprefix("0")


def span(values: pd.Series, digits: int = 3) -> str:
    return f"{rate(values.min(), digits)} to {rate(values.max(), digits)}"


def fdr_and_power(fdr: float, power: float, digits: int = 2) -> str:
    return rate(fdr, digits) if np.isnan(power) else f"{rate(fdr, digits)} / {rate(power)}"


def by_n(rows: pd.DataFrame, column: str) -> str:
    return " / ".join(rate(value) for value in rows.sort_values("n")[column])


def people(n: float, rows: pd.DataFrame) -> str:
    """A result of `crossing` to two significant digits, or the end of the study's grid that it is beyond."""
    if n == 0:
        return f"under {rows['n'].min():,}"
    if n == np.inf:
        return f"over {rows['n'].max():,}"
    return f"{float(f'{n:.2g}'):,.0f}"


# Rules drawn from the cells


def crossing(rows: pd.DataFrame, column: str, target: float) -> float:
    """The n at which a rising rate first reaches the target; 0 or infinity if that is outside the grid.

    Between the two nearest cells, the rate's probit is taken to be linear in the root of n.
    """
    rows = rows.sort_values("n")
    root_n = np.sqrt(rows["n"].to_numpy())
    probits = ndtri(rows[column].clip(*RATE_LIMITS).to_numpy())
    reached = np.flatnonzero(probits >= ndtri(target))
    if not reached.size:
        return np.inf
    first = reached[0]
    if first == 0:
        return 0.0
    either_side = [first - 1, first]
    return np.interp(ndtri(target), probits[either_side], root_n[either_side]) ** 2


def least_valid_n(rows: pd.DataFrame) -> str:
    """The smallest n from which every error rate is valid."""
    invalid = rows.loc[~rows["fwer"].between(*VALID_ERROR_RATES), "n"]
    valid_from_here = rows.loc[rows["n"] > max(invalid, default=0), "n"]
    return f"over {rows['n'].max()}" if valid_from_here.empty else str(valid_from_here.min())


class PowerRule(NamedTuple):
    """n = scale / size^exponent."""

    scale: float
    exponent: float
    worst_error: float  # relative, when each design is predicted from the others
    designs: int
    extra_for_five_items: float  # the share of people more than for ten

    def __str__(self) -> str:
        return f"{self.scale:.0f} / size^{self.exponent:.2f}"


def power_rule(rows: pd.DataFrame, target: float) -> PowerRule:
    """The people that the default needs to find one biased threshold, by least squares on logarithms."""
    one_threshold = of_method(rows, DEFAULT).query("`dif.count` == 1 and `dif.loading` == 0")
    needed = one_threshold.groupby(["test.items", "dif.threshold"]).apply(crossing, "power", target)
    fitted = needed.loc[FEWEST_ITEMS_IN_RULE:]
    log_n = np.log(fitted.to_numpy())
    log_size = np.log(fitted.index.get_level_values("dif.threshold").to_numpy())

    errors = []
    for left_out in range(len(log_n)):
        line = np.polyfit(np.delete(log_size, left_out), np.delete(log_n, left_out), deg=1)
        errors.append(abs(np.expm1(log_n[left_out] - np.polyval(line, log_size[left_out]))))
    slope, intercept = np.polyfit(log_size, log_n, deg=1)
    return PowerRule(
        scale=np.exp(intercept),
        exponent=-slope,
        worst_error=max(errors),
        designs=len(log_n),
        extra_for_five_items=(needed[5] / needed[10]).mean() - 1,
    )


def power_lost(rows: pd.DataFrame) -> pd.DataFrame:
    """The default's rows by cell, with `lost`: the published procedure's power less its own."""
    default = of_method(rows, DEFAULT).set_index("cell")
    published = of_method(rows, PUBLISHED).set_index("cell")
    return default.assign(lost=published["power"] - default["power"])


def worst_item_fdr(rows: pd.DataFrame, n: int) -> pd.Series:
    """Each method's highest, over every cell of this size. With no DIF, it is the chance of any false flag."""
    return rows[rows["n"] == n].groupby("method", sort=False)["item_fdr"].max()


# Tables


def validity_table(rows: pd.DataFrame) -> str:
    table = []
    for items, cells in rows.groupby("test.items"):
        line = {"Items": items}
        for method in (PUBLISHED, DEFAULT):
            conditions = of_method(cells, method).groupby(["equal", "gap"], sort=False)
            line[f"Least n, {method}"] = " / ".join(least_valid_n(condition) for _, condition in conditions)
        for n in (50, 100):
            small = of_method(cells[cells["equal"] & (cells["n"] == n)], PUBLISHED)
            line[f"Failed fits, 2 × {n}"] = f"{(small['failed'] / small['replications']).max():.1%}"
        table.append(line)
    return as_markdown(pd.DataFrame(table))


def dif_in_words(count: int, threshold: float, loading: float, direction: str, placement: str) -> str:
    sizes = {"threshold": threshold, "loading": loading}
    differences = " and ".join(f"{name} {size:g}" for name, size in sizes.items() if size)
    unusual = [word for word in (direction, placement) if word not in ("same", "random")]
    return ", ".join([f"{count} × {differences}", *unusual])


def power_table(rows: pd.DataFrame) -> str:
    keys = ["test.items", "dif.count", "dif.threshold", "dif.loading", "dif.direction", "dif.placement"]
    table = []
    for (items, *dif), cells in rows.groupby(keys, sort=False):
        line = {"Items": items, "Biased": dif_in_words(*dif)}
        for method in (DEFAULT, PUBLISHED):
            needed = [crossing(of_method(cells, method), "power", target) for target in POWER_TARGETS]
            line[f"n for 80% / 90%, {method}"] = " / ".join(people(n, rows) for n in needed)
        ceilings = [
            crossing(of_method(cells, method), "fdr", max(VALID_ERROR_RATES)) for method in ("raykov-bh", "raykov-by")
        ]
        line["FDR passes .075, BH / BY"] = " / ".join(people(n, rows) for n in ceilings)
        line[f"Worst FDR, {DEFAULT}"] = rate(of_method(cells, DEFAULT)["fdr"].max())
        table.append(line)
    return as_markdown(pd.DataFrame(table))


def misspecification_table(rows: pd.DataFrame) -> str:
    keys = ["test.guessing", "sample.distribution", "second_dimension.loading", "test.link", "sample.icc"]
    table = []
    for flaw, (_, cells) in zip(FLAWS, rows.groupby(keys, sort=False), strict=True):
        line = {"What is wrong": flaw}
        for (gap, method), condition in cells.groupby(["gap", "method"]):
            line[f"{method}, means {gap:g} SD apart"] = by_n(condition, "fwer")
        table.append(line)
    return as_markdown(pd.DataFrame(table))


def methods_table(rows: pd.DataFrame, n: int) -> str:
    table = []
    for method, cells in rows[rows["n"] == n].groupby("method", sort=False):
        line = {"Method": method}
        for kind, fdr, power in zip(KINDS_OF_DIF, cells["item_fdr"], cells["item_power"], strict=True):
            line[kind] = fdr_and_power(fdr, power)
        table.append(line)
    return as_markdown(pd.DataFrame(table))


def paradox_table(rows: pd.DataFrame) -> str:
    table = []
    for (loadings, gap), cells in rows.groupby(["test.loadings", "gap"], sort=False):
        fair = cells[cells["dif.intercept"] == 0]
        biased = cells[cells["dif.intercept"] != 0]
        accused = of_method(fair, "regression-intercepts").query("n in (100, 400)")
        cleared = 1 - of_method(biased, "regression-intercepts")["rejection_rate"]
        caught = of_method(biased, "case-one")
        needed = "never"
        if caught["rejection_rate"].max() > NO_POWER:
            needed = people(crossing(caught, "rejection_rate", 0.8), rows)
        table.append(
            {
                "Predictors": len(json.loads(loadings)) - 1,
                "Mean gap": f"{gap:g}",
                "Fair test accused, n = 100 / 400": by_n(accused, "rejection_rate"),
                "Biased test cleared, any n": span(cleared, digits=2),
                "n for Case One's test to catch it (80%)": needed,
            }
        )
    return as_markdown(pd.DataFrame(table))


def verdict_table(rows: pd.DataFrame) -> str:
    """A column of FDR / power for each level."""
    keys = ["test.items", "sample.n", "dif.count", "dif.threshold", "dif.loading", "dif.direction", "dif.placement"]
    table = []
    for (items, n, count, *dif), cells in rows.groupby([key for key in keys if key in rows], sort=False):
        if "dif.direction" not in rows:
            dif.insert(2, "same")
        line = {"Items": items, "n": str(n).strip("[]"), "Biased": dif_in_words(count, *dif) if count else "none"}
        for level, fdr, power in cells[["analysis.level", "fdr", "power"]].itertuples(index=False):
            line[f"Level {rate(level, 3).rstrip('0')}"] = fdr_and_power(fdr, power, digits=4 if level < 0.01 else 3)
        table.append(line)
    return as_markdown(pd.DataFrame(table))


def item_types_table(rows: pd.DataFrame) -> str:
    table = []
    tests = rows.groupby(["test.categories", "test.factors", "analysis.testlets"], sort=False)
    for kind, (_, cells) in zip(KINDS_OF_TEST, tests, strict=True):
        line = {"Test": kind}
        for count, fdr, power in cells[["dif.count", "fdr", "power"]].itertuples(index=False):
            line[f"{count} biased"] = fdr_and_power(fdr, power, digits=3)
        table.append(line)
    return as_markdown(pd.DataFrame(table))


# Figures


def rules_figure(rows: pd.DataFrame) -> Figure:
    """FDR and power against n, for two of ten items biased one way."""
    rows = rows.query("`test.items` == 10 and `dif.count` == 2 and `dif.direction` == 'same'")
    sizes = sorted(rows["n"].unique())
    methods = sorted(rows["method"].unique())
    figure, (fdr_panel, power_panel) = panels(2, size=(4.0, 2.6))
    for ax, column, label in ((fdr_panel, "fdr", "false discovery rate"), (power_panel, "power", "power")):
        for index, method in enumerate(methods):
            cells = of_method(rows, method)
            ax.plot(cells["n"], cells[column], **line_style(index))
        ax.set(xscale="log", xlabel="people in each group", ylabel=label, ylim=(0, None))
        ax.set_xticks(sizes, map(str, sizes))
        ax.minorticks_off()
    fdr_panel.axhline(LEVEL, **GUIDE)
    legend(figure, fdr_panel.lines, [*methods, "the level"])
    return figure


def purification_figure(rows: pd.DataFrame) -> Figure:
    """The false positive rate, which that check is about. The figures of `simmi run` show only FDR and power."""
    methods = {"mantel-haenszel+unpurified+none": "unpurified", "mantel-haenszel+none": "purified"}
    directions = {"same": "all shifted one way", "alternating": "balanced DIF"}
    figure, axes = panels(len(directions), size=(4.0, 2.6), sharey=True)
    for ax, (direction, title) in zip(axes, directions.items()):
        for index, method in enumerate(methods):
            cells = of_method(rows[rows["dif.direction"] == direction], method)
            shares = cells["dif.share"]
            rates = cells["item_false_positive_rate"]
            margins = ERRORS_IN_BAND * cells["item_false_positive_rate_mcse"]
            (line,) = ax.plot(shares, rates, **line_style(index))
            ax.fill_between(shares, rates - margins, rates + margins, color=line.get_color(), alpha=0.18, linewidth=0)
        ax.axhline(LEVEL, **GUIDE)
        ax.set(xlabel="share of items that are biased", xticks=shares)
        ax.set_title(title, fontsize=9)
    axes[0].set(ylabel="false positive rate (items)", ylim=(0, None))
    legend(figure, axes[0].lines, [*methods.values(), "the level"])
    return figure


# The page


def read_studies() -> dict[str, pd.DataFrame]:
    """Each study's summary, under the name that the template has for it."""
    return {path.parent.name.replace("-", "_"): read_summary(path) for path in HERE.glob("*/summary.csv")}


def page(studies: dict[str, pd.DataFrame]) -> str:
    """The text of README.md. The template may use any name in this module."""
    template = jinja2.Template((HERE / "findings.md.j2").read_text(encoding="utf-8"), undefined=jinja2.StrictUndefined)
    return template.render(globals() | studies) + "\n"


def main() -> None:
    studies = read_studies()
    write_whole(HERE / "README.md", page(studies).encode())
    write_whole(HERE / "rules.png", rendered(rules_figure(studies["power"]), dpi=110))
    write_whole(HERE / "purification.png", rendered(purification_figure(studies["check_purification"]), dpi=110))


if __name__ == "__main__":
    main()
