"""Predictive against measurement invariance, in words and a plot."""

from typing import TYPE_CHECKING

import numpy as np

from simmi.prediction.bias import Bias
from simmi.report.common.document import Block, Heading, Lead
from simmi.report.common.reading import account
from simmi.report.common.tables import filled

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def verdict(bias: Bias) -> str:
    if bias.predictive_invariance:
        predictive = "Predictive invariance holds: the regressions' slopes and intercepts do not differ"
    else:
        predictive = (
            "Predictive invariance fails: the regressions' "
            f"{'intercepts' if bias.test_holds('slopes') else 'slopes'} differ"
        )
    predictive += "." if bias.test_holds("bartlett") else ". Their residual variances differ."
    measured = bias.measurement_invariance
    if len(bias.reading.responses.items) == 2:
        measurement = (
            "Measurement invariance fails: the strict model is rejected. "
            if measured is False
            else "Measurement invariance is undecided. "
        ) + (
            "With one predictor, Case One (a fair test) and Case Two (a biased one) fit identically, so the data "
            "cannot tell them apart; that takes at least two predictors."
        )
    elif measured:
        measurement = "Measurement invariance holds: the strict model fits."
        if not bias.predictive_invariance and bias.model_holds("case_one"):
            measurement += (
                " This is Millsap's Case One: a fair test gives unequal intercepts because the groups' means differ."
            )
    elif measured is None:
        measurement = "Measurement invariance is undecided: the strict model has no admissible solution."
    else:
        measurement = "Measurement invariance fails."
        if bias.model_holds("case_two"):
            measurement += " The model with biased predictor intercepts fits"
            hidden = bias.predictive_invariance
            measurement += (
                ": this is Millsap's Case Two, in which equal regressions hide a biased test." if hidden else "."
            )
    return f"Verdict at level {bias.level:g}. {predictive} {measurement}"


def summary(bias: Bias) -> list[Block]:
    criterion, *predictors = bias.reading.responses.items
    return [
        Lead(verdict(bias)),
        f"Criterion: {criterion}. Predictors: {', '.join(predictors)}. {account(bias.reading)}",
        Heading("Regressions"),
        bias.regressions,
        bias.regression_tests,
        Heading("Factor models"),
        filled(bias.models, ["model", "chisq", "df", "pvalue", "cfi", "rmsea", "problem"]),
        bias.lr_tests,
        "The difference in regression intercepts from "
        f"{bias.reading.responses.groups[0]} that each case implies (equation 13):",
        bias.implied,
    ]


def regressions(bias: Bias, ax: "Axes") -> "Axes":
    """With several predictors, against their common composite."""
    from simmi.report.common.figures import legend, line_style, literal

    data, lines = bias.reading.responses, []
    single, slopes = len(data.items) == 2, bias.details["regression"]["ols"]["common"]["slopes"]
    for g in range(len(data.groups)):
        criterion, *predictors = data.of_group(g).scores
        x = predictors[0] if single else slopes @ np.array(predictors)
        style, shown = line_style(g, markers=False), slice(None, None, max(1, len(x) // 400))
        ax.scatter(x[shown], criterion[shown], s=7, alpha=0.25, color=style["color"], linewidths=0)
        ends = np.quantile(x, [0.005, 0.995])
        lines += ax.plot(ends, np.polyval(np.polyfit(x, criterion, 1), ends), **style)
    ax.set(
        xlabel=literal(data.items[1]) if single else "predictors, weighted by the common slopes",
        ylabel=literal(data.items[0]),
    )
    legend(ax, lines, data.groups)
    return ax
