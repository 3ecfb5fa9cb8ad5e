"""Write README.md and rules.png in this folder from the studies' summaries: `make findings`.

Every number on the page is computed here. The words around them are in findings.md.j2.
"""

import json
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from scipy.special import ndtri

from simmi.report.common.figures import GUIDE, legend, line_style, panels, rendered
from simmi.report.common.tables import as_markdown

HERE = Path(__file__).parent
BOTH = ["stepwise", "raykov-bh"]
CONDITION = ["test.items", "dif.count", "dif.threshold", "dif.loading", "dif.direction", "dif.placement"]


def summary(name):
    rows = pd.read_csv(HERE / name / "summary.csv")
    if "sample.n" in rows:
        sizes = rows["sample.n"].map(lambda n: np.ravel(json.loads(str(n))))
        rows["n"], rows["equal"] = sizes.str[-1], sizes.map(len) == 1
    if "sample.means" in rows:
        rows["gap"] = rows["sample.means"].map(lambda means: abs(json.loads(means)[-1]))
    return rows


def rate(value, digits=2):
    return f"{value:.{digits}f}".replace("0.", ".", 1) if value < 1 else f"{value:.{digits}f}"


def span(values, digits=3):
    return f"{rate(values.min(), digits)} to {rate(values.max(), digits)}"


def crossing(rows, column, target):
    """The n at which a rising rate first reaches the target, with its probit linear in the root of n
    between the two nearest cells; 0 or infinity if that is outside the grid."""
    rows = rows.sort_values("n")
    root, probit = np.sqrt(rows["n"].to_numpy()), ndtri(rows[column].clip(0.0005, 0.9995).to_numpy())
    if not (above := np.flatnonzero(probit >= ndtri(target))).size:
        return np.inf
    pair = slice(above[0] - 1, above[0] + 1)
    return np.interp(ndtri(target), probit[pair], root[pair]) ** 2 if above[0] else 0.0


def people(n, rows):
    if not 0 < n < np.inf:
        return f"over {rows['n'].max():,}" if n else f"under {rows['n'].min():,}"
    return f"{float(f'{n:.2g}'):,.0f}"


def least_valid_n(rows):
    """The smallest n from which every error rate lies from .025 to .075."""
    invalid = rows.loc[~rows["fwer"].between(0.025, 0.075), "n"]
    later = rows.loc[rows["n"] > (invalid.max() if len(invalid) else 0), "n"]
    return str(later.min()) if len(later) else f"over {rows['n'].max()}"


def validity_table(rows):
    table = []
    for items, own in rows.groupby("test.items"):
        line = {"Items": items}
        for method in BOTH[::-1]:
            cases = own[own["method"] == method].groupby(["equal", "gap"], sort=False)
            line[f"Least n, {method}"] = " / ".join(least_valid_n(case) for _, case in cases)
        for n in (50, 100):
            small = own.query("method == 'raykov-bh' and n == @n and equal")
            line[f"Failed fits, 2 × {n}"] = f"{(small['failed'] / small['replications']).max():.1%}"
        table.append(line)
    return as_markdown(pd.DataFrame(table))


def described(count, threshold, loading, direction, placement):
    sizes = " and ".join(f"{name} {size:g}" for name, size in (("threshold", threshold), ("loading", loading)) if size)
    notes = [word for word in (direction, placement) if word not in ("same", "random")]
    return ", ".join([f"{count} × {sizes}", *notes])


def power_table(rows):
    table = []
    for (items, *dif), own in rows.groupby(CONDITION, sort=False):
        ours, theirs = (own[own["method"] == method] for method in BOTH)
        line = {"Items": items, "Biased": described(*dif)}
        for name, part in zip(BOTH, (ours, theirs)):
            line[f"n for 80% / 90%, {name}"] = " / ".join(people(crossing(part, "power", p), rows) for p in (0.8, 0.9))
        ceilings = (crossing(own[own["method"] == method], "fdr", 0.075) for method in ("raykov-bh", "raykov-by"))
        line["FDR passes .075, BH / BY"] = " / ".join(people(n, rows) for n in ceilings)
        table.append(line | {"Worst FDR, stepwise": rate(ours["fdr"].max())})
    return as_markdown(pd.DataFrame(table))


def formula(rows, target):
    """n = scale / size^power for one biased threshold of 10 or more items, with leave-one-out relative errors."""
    single = rows.query("method == 'stepwise' and `dif.count` == 1 and `dif.loading` == 0")
    needed = single.groupby(["test.items", "dif.threshold"]).apply(crossing, "power", target)
    sizes, y = needed.loc[10:].index.get_level_values(1), np.log(needed.loc[10:].to_numpy())
    design = np.column_stack([np.ones(len(y)), -np.log(sizes)])
    solver = np.linalg.pinv(design)
    errors = np.abs(np.expm1((y - design @ solver @ y) / (1 - np.diag(design @ solver))))
    intercept, exponent = solver @ y
    return {
        "text": f"{np.exp(intercept):.0f} / size^{exponent:.2f}",
        "worst": f"{errors.max():.1%}",
        "designs": len(y),
        "five_items": f"{(needed[5] / needed[10]).mean() - 1:.0%}",
    }


def by_n(rows, column, digits=2):
    return " / ".join(rate(value, digits) for value in rows.sort_values("n")[column])


def misspecification_table(rows):
    names = ["nothing", "guessing of .2", "skew in both groups", "skew in the focal group", "a second dimension"]
    names += ["probit data", "clusters of 25, ICC .2"]
    keys = ["test.guessing", "sample.distribution", "second_dimension.loading", "test.link", "sample.icc"]
    table = [
        {"What is wrong": name}
        | {
            f"{method}, means {gap:g} SD apart": by_n(case, "fwer")
            for (gap, method), case in own.groupby(["gap", "method"])
        }
        for name, (_, own) in zip(names, rows.groupby(keys, sort=False), strict=True)
    ]
    return as_markdown(pd.DataFrame(table))


def methods_table(rows, n):
    names = ["no DIF", "1 threshold", "3 thresholds", "the 3 steepest", "2, balanced", "2 loadings"]
    rows = rows[rows["n"] == n]
    cells = [
        rate(fdr) + ("" if np.isnan(power) else f" / {rate(power)}")
        for fdr, power in zip(rows["item_fdr"], rows["item_power"])
    ]
    table = pd.DataFrame(np.reshape(cells, (len(names), -1)).T, columns=names)
    return as_markdown(table.set_axis(pd.Index(rows["method"].unique(), name="Method")).reset_index())


def paradox_table(rows):
    table = []
    for (loadings, gap), own in rows.groupby(["test.loadings", "gap"], sort=False):
        fair, biased = (own[(own["dif.intercept"] == 0) == is_fair] for is_fair in (True, False))
        regression, model = "method == 'regression-intercepts'", "method == 'case-one'"
        table.append(
            {
                "Predictors": len(json.loads(loadings)) - 1,
                "Mean gap": f"{gap:g}",
                "Fair test accused, n = 100 / 400": by_n(
                    fair.query(f"{regression} and n in (100, 400)"), "rejection_rate"
                ),
                "Biased test cleared, any n": span(1 - biased.query(regression)["rejection_rate"], 2),
                "n for Case One's test to catch it (80%)": people(
                    crossing(biased.query(model), "rejection_rate", 0.8), rows
                )
                if biased.query(model)["rejection_rate"].max() > 0.1
                else "never",
            }
        )
    return as_markdown(pd.DataFrame(table))


def stepwise_table(rows):
    table = []
    for items, own in rows.groupby("dif.items", sort=False):
        ours, theirs = (own[own["method"] == method].set_index("cell") for method in BOTH)
        line = {"Items": len(json.loads(own["test.thresholds"].iloc[0])), "Biased": items.strip("[]")}
        line |= {f"FDR, n = {n:,}": rate(fdr, 3) for n, fdr in ours.groupby("n")["fdr"].max().items()}
        table.append(line | {"Most power lost": rate(max((theirs["power"] - ours["power"]).max(), 0))})
    return as_markdown(pd.DataFrame(table))


def power_lost(rows):
    ours, theirs = (rows[rows["method"] == method].set_index("cell") for method in BOTH)
    return ours.assign(lost=theirs["power"] - ours["power"])


def draw_rules(rows):
    figure, (left, right) = panels(2, size=(4.0, 2.6))
    rows = rows.query("`test.items` == 10 and `dif.count` == 2 and `dif.direction` == 'same'")
    for ax, column, name in ((left, "fdr", "false discovery rate"), (right, "power", "power")):
        for i, (_, own) in enumerate(rows.groupby("method")):
            ax.plot(own["n"], own[column], **line_style(i))
        ax.set(xscale="log", xlabel="people in each group", ylabel=name, ylim=(0, None))
        ax.set_xticks(own["n"], map(str, own["n"]))
        ax.minorticks_off()
    legend(figure, [*left.lines, left.axhline(0.05, **GUIDE)], [*sorted(rows["method"].unique()), "the level"])
    (HERE / "rules.png").write_bytes(rendered(figure, dpi=110))


if __name__ == "__main__":
    studies = {path.parent.name.replace("-", "_"): summary(path.parent.name) for path in HERE.glob("*/summary.csv")}
    template = jinja2.Template((HERE / "findings.md.j2").read_text(encoding="utf-8"), undefined=jinja2.StrictUndefined)
    (HERE / "README.md").write_text(template.render(globals() | studies) + "\n", encoding="utf-8")
    draw_rules(studies["power"])
