"""Predictive against measurement invariance, in words and a plot."""

from typing import TYPE_CHECKING

import numpy as np

from simmi.prediction.bias import Bias
from simmi.report.common.document import Block, Heading, Lead
from simmi.report.common.reading import account
from simmi.report.common.tables import filled
from simmi.report.common.wording import p_text, sentences

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MODEL_COLUMNS = ["model", "chisq", "df", "pvalue", "cfi", "rmsea", "problem"]
_POINTS_IN_A_GROUP = 400  # about this many people are drawn, since more only blacken the plot
_LINE_ENDS = [0.005, 0.995]  # quantiles of the group's predictor
_STEPS_TO_STRICT = (("metric", "configural"), ("scalar", "metric"), ("strict", "scalar"))


def verdict(bias: Bias) -> str:
    one_predictor = len(bias.predictors) == 1
    measurement = _measurement_with_one_predictor(bias) if one_predictor else _measurement(bias)
    return sentences(
        f"Verdict at level {bias.level:g}.",
        _prediction(bias),
        _dissent(_against_prediction(bias)),
        measurement,
        _dissent(_against_measurement(bias)),
    )


def _prediction(bias: Bias) -> str:
    if bias.predictive_invariance:
        text = "Predictive invariance holds: the regressions' slopes and intercepts do not differ."
    else:
        unequal = "intercepts" if bias.test_holds("slopes") else "slopes"
        text = f"Predictive invariance fails: the regressions' {unequal} differ."
    return text if bias.test_holds("bartlett") else f"{text} Their residual variances differ."


def _measurement_with_one_predictor(bias: Bias) -> str:
    outcome = "fails: the strict model is rejected" if bias.measurement_invariance is False else "is undecided"
    return (
        f"Measurement invariance {outcome}. "
        "With one predictor, Case One (a fair test) and Case Two (a biased one) fit identically, "
        "so the data cannot tell them apart; that takes at least two predictors."
    )


def _measurement(bias: Bias) -> str:
    if bias.measurement_invariance is None:
        return "Measurement invariance is undecided: the strict model has no admissible solution."
    if bias.measurement_invariance:
        holds = "Measurement invariance holds: the strict model fits."
        if bias.predictive_invariance or not bias.model_holds("case_one"):
            return holds
        return (
            f"{holds} This is Millsap's Case One: "
            "a fair test gives unequal intercepts because the groups' means differ."
        )
    if not bias.model_holds("case_two"):
        return "Measurement invariance fails."
    explained = "Measurement invariance fails. The model with biased predictor intercepts fits"
    if bias.predictive_invariance:
        return f"{explained}: this is Millsap's Case Two, in which equal regressions hide a biased test."
    return f"{explained}."


def _dissent(clauses: list[str]) -> str:
    clauses = [clause for clause in clauses if clause]
    return f"Against that: {'; '.join(clauses)}." if clauses else ""


def _against_prediction(bias: Bias) -> list[str]:
    """The verdict rests on the tests of slopes and of intercepts, and the joint test can disagree."""
    holds = bias.test_holds("slopes_and_intercepts")
    if holds is None or holds == bias.predictive_invariance:
        return []
    p = bias.regression_tests.set_index("test").at["slopes_and_intercepts", "pvalue"]
    return [f"the joint test of slopes and intercepts finds {'no' if holds else 'a'} difference ({p_text(p)})"]


def _against_measurement(bias: Bias) -> list[str]:
    """Every test in the tables that points the other way from a claim that the verdict makes."""
    if bias.measurement_invariance is None:
        return []
    if bias.measurement_invariance:
        clauses = [_if_fit(bias, name, holds=False) for name in ("configural", "metric", "scalar")]
        clauses += [_if_step(bias, *step, holds=False) for step in (*_STEPS_TO_STRICT, ("case_one", "case_two"))]
        if not bias.predictive_invariance and bias.model_holds("case_one"):
            clauses.append(_if_step(bias, "case_one", "strict", holds=False))
        return clauses
    clauses = [_if_fit(bias, name, holds=True) for name in ("scalar", "strict", "case_one")]
    if len(bias.predictors) > 1 and bias.model_holds("case_two"):
        clauses.append(_if_step(bias, "case_one", "case_two", holds=True))
        if bias.predictive_invariance:
            clauses.append(_if_fit(bias, "case_two_constrained", holds=False))
            clauses.append(_if_step(bias, "case_two_constrained", "case_two", holds=False))
    return clauses


def _if_fit(bias: Bias, model: str, holds: bool) -> str:
    """A model's test of fit in words, if it came out that way."""
    if model not in set(bias.models["model"]) or bias.model_holds(model) is not holds:
        return ""
    p = bias.models.set_index("model").at[model, "pvalue"]
    return f"the {model} model {'fits' if holds else 'is rejected'} ({p_text(p)})"


def _if_step(bias: Bias, restricted: str, general: str, holds: bool) -> str:
    """One model's test against another in words, if it came out that way."""
    for test in bias.lr_tests.itertuples():
        is_that_test = (test.restricted, test.general) == (restricted, general) and not np.isnan(test.pvalue)
        if is_that_test and (test.pvalue > bias.level) == holds:
            return f"{restricted} fits {'no ' if holds else ''}worse than {general} ({p_text(test.pvalue)})"
    return ""


def summary(bias: Bias) -> list[Block]:
    reference = bias.reading.responses.groups[0]
    return [
        Lead(verdict(bias)),
        f"Criterion: {bias.criterion}. Predictors: {', '.join(bias.predictors)}. {account(bias.reading)}",
        Heading("Regressions"),
        bias.regressions,
        bias.regression_tests,
        Heading("Factor models"),
        filled(bias.models, _MODEL_COLUMNS),
        bias.lr_tests,
        f"The difference in regression intercepts from {reference} that each case implies (equation 13):",
        bias.implied,
    ]


def regressions(bias: Bias, ax: "Axes") -> "Axes":
    """Each group's people and regression line. Several predictors are drawn as one composite."""
    from simmi.report.common.figures import legend, line_style, literal

    data = bias.reading.responses
    if len(bias.predictors) == 1:
        weights = np.ones(1)
        ax.set_xlabel(literal(bias.predictors[0]))
    else:
        weights = bias.details["regression"]["ols"]["common"]["slopes"]
        ax.set_xlabel("predictors, weighted by the common slopes")
    ax.set_ylabel(literal(bias.criterion))

    lines = []
    for group in range(len(data.groups)):
        scores = data.of_group(group).scores
        criterion = scores[0]
        composite = weights @ scores[1:]
        style = line_style(group, markers=False)
        stride = max(1, len(criterion) // _POINTS_IN_A_GROUP)
        ax.scatter(composite[::stride], criterion[::stride], s=7, alpha=0.25, color=style["color"], linewidths=0)
        slope, intercept = np.polyfit(composite, criterion, deg=1)
        ends = np.quantile(composite, _LINE_ENDS)
        lines += ax.plot(ends, intercept + slope * ends, **style)
    legend(ax, lines, data.groups)
    return ax
