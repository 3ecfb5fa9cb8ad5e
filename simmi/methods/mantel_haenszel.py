"""The Mantel-Haenszel test, generalised to several groups, without a continuity correction."""

from simmi.kernels.classical.matching import mantel_haenszel
from simmi.methods.purification import matched_verdict
from simmi.methods.verdict import Options, Verdict
from simmi.models.categorical.binary import BinaryModel


def decide(model: BinaryModel, options: Options) -> Verdict:
    return matched_verdict(model, options, lambda patterns, anchors: mantel_haenszel(*patterns, anchors))
