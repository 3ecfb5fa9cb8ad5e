"""Logistic regression of each item on the score, the group (uniform DIF) and their product (non-uniform)."""

from simmi.kernels.classical.matching import logistic_regression
from simmi.methods.purification import matched_verdict
from simmi.methods.verdict import Options, Verdict
from simmi.models.categorical.binary import BinaryModel

_TERMS = {"uniform": (0, 1), "nonuniform": (1, 2), "both": (0, 2)}


def decide(model: BinaryModel, options: Options) -> Verdict:
    terms = _TERMS[options.effect]
    return matched_verdict(model, options, lambda anchors: logistic_regression(*model.patterns, anchors, *terms))
