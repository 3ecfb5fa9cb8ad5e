"""A change that alters results must raise a revision, so that a store never mixes the two.

If this fails, raise `generator.REVISION`, `FITS_REVISION` or the method's own revision, as fits the
change, then run this file as a script to record the new results.
"""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
from support import HERE, cell_of

from simmi.data.responses import MISSING
from simmi.errors import NoSolution
from simmi.methods.catalogue import CRITERION_METHODS
from simmi.models.fitting import model_for
from simmi.simulation.generating import generator

RECORD = HERE / "stores/revisions.json"
FITTED = ["raykov-bh", "stepwise", "anchored"]
BINARY = [*FITTED, "wald2", "robust", "mantel-haenszel", "logistic"]
JOINT = [f"{name}+joint" for name in BINARY[:5]]
CHOOSING = ["purified-lr", "selected-anchors", "lasso"]  # which find their own anchors
RIVALS = [*CHOOSING, "sibtest", "alignment", "rmsd"]
RIVAL_OPTIONS = [
    *(f"{name}+thresholds" for name in ["raykov", "anchored", "wald2", "robust", *CHOOSING]),
    "purified-lr+joint",
    "selected-anchors+mpt+wald+3",
]
OPTIONS = [
    "raykov-by",
    "raykov+holm",
    "raykov+none",
    "mantel-haenszel+unpurified",
    "logistic+uniform",
    "logistic+nonuniform",
]
CONTINUOUS = {"test__indicators": "continuous"}
SHIFTED = {"dif__items": [2], "dif__threshold": 0.6}
MIXED = {"test__categories": [2, 3, 5, 4, 3, 7]}
REVERSED = {"test__loadings": [1.2, -1.5, 1.0, -1.3, 1.6, -1.1]}

# Between them, these use every key that generates data.
DATA = {
    "default": {},
    "probit with limits": {"test__link": "probit", "test__guessing": 0.2, "test__slipping": {"uniform": [0, 0.1]}},
    "drawn items": {"test__loadings": {"lognormal": [0.2, 0.3]}, "test__thresholds": {"normal": [0, 1]}},
    "difficulties": {
        "test__discriminations": {"scattered": [1, 2]},
        "test__difficulties": {"evenly": [-1, 1]},
        "dif": {"items": [1, 4], "difficulty": [0.3, 0.5], "discrimination_ratio": 1.4, "direction": "alternating"},
    },
    "factors": {"test__factors": 2, "sample__correlation": [0.2, 0.6], "sample__variances": [[1, 1], [2, 0.5]]},
    "testlets": {"test__testlets": 2, "test__testlet_variance": 0.5, **SHIFTED},
    "second dimension": {"second_dimension": {"items": [1, 2], "loading": 0.8, "means": [0, 1], "correlation": 0.3}},
    "shapes": {
        "sample": {
            "n": [100, 200, 150],
            "distribution": ["skewed", "heavy-tailed", "bimodal"],
            "skewness": -1.5,
            "degrees_of_freedom": 7,
            "separation": 2,
        }
    },
    "clusters": {"sample__cluster_size": 7, "sample__icc": 0.2},
    "biased groups": {
        "sample": {"n": 100, "groups": 3},
        "dif": {"share": 0.3, "groups": [1, 3], "loading": [[0.2, 0.3], [0.4, 0.5]]},
    },
    "reversed": {**REVERSED, **SHIFTED},
    "background": {"dif__background_sd": 0.1},
    "graded": {**MIXED, **SHIFTED, "dif__discrimination_ratio": 1.3},
    "graded probit": {"test__categories": 12, "test__link": "probit", "missing__rate": 0.1},
    "partial credit": {"test__ordered": "gpcm", "test__thresholds": [[0.5, -0.5], [0.0], [-1, 0, 1]] * 2, **SHIFTED},
    "continuous and missing": {**CONTINUOUS, "missing__rate": 0.2, "test__factors": 2},
    "continuous": {
        **CONTINUOUS,
        "test__intercepts": {"evenly": [1, 3]},
        "test__residual_variances": {"uniform": [0.3, 0.8]},
        "dif": {"count": 1, "intercept": 0.4},
    },
    **{
        f"placed {where}": {"dif": {"count": 2, "placement": where, "threshold": 0.5}}
        for where in ("evenly", "random", "first", "last", "steepest", "flattest")
    },
    **{f"missing by {how}": {"missing": {"rate": 0.3, "mechanism": how}} for how in ("random", "ability", "booklet")},
}

# Each is a design, its methods, and (items, group, answer) to overwrite in the data.
FITS = {
    "plain": (SHIFTED, [*BINARY, *JOINT, *OPTIONS, *RIVALS, *RIVAL_OPTIONS], []),
    "guessing and missing": ({**SHIFTED, "missing__rate": 0.1, "test__guessing": 0.1}, BINARY, []),
    "1pl": ({**SHIFTED, "analysis__model": "1pl"}, BINARY, []),
    "probit": ({**SHIFTED, "test__link": "probit", "dif__loading": -0.3}, BINARY, []),
    "three groups": ({**SHIFTED, "sample__means": [0.0, 0.4, -0.4]}, [*BINARY, "raykov+joint", *RIVALS], []),
    "many groups": ({**SHIFTED, "sample__means": [0.0, 0.4, -0.4] * 2}, [*FITTED, "raykov+joint", *CHOOSING], []),
    "two factors": ({**SHIFTED, "test__factors": 2, "test__loadings": 1.4}, [*BINARY, *CHOOSING], []),
    "long": ({**SHIFTED, "test__items": 18}, ["raykov-bh"], []),
    "reversed": ({**SHIFTED, **REVERSED}, BINARY, []),
    "reversed 1pl": ({**SHIFTED, **REVERSED, "analysis__model": "1pl"}, BINARY, []),
    "boundary": ({}, [*FITTED, "mantel-haenszel", "logistic", *CHOOSING], [([3], 1, 0)]),
    "one-sided": ({}, [*FITTED, "raykov+joint", *CHOOSING], [([4], 0, 1)]),
    "constant": (SHIFTED, BINARY, [([3], 0, 1), ([3], 1, 1)]),
    "thin link": ({**SHIFTED, "test__items": 8}, FITTED, [([2, 3, 4], 0, MISSING), ([5, 6, 7], 1, MISSING)]),
    "fitted guessing": ({**SHIFTED, "test__guessing": 0.2, "analysis__guessing": 0.2}, ["raykov-bh", "anchored"], []),
    "graded": ({**SHIFTED, **MIXED, "missing__rate": 0.1}, [*BINARY, "raykov+joint", "logistic+uniform", *RIVALS], []),
    "graded probit": ({**SHIFTED, **MIXED, **REVERSED, "test__link": "probit"}, BINARY, []),
    "partial credit": ({**SHIFTED, **MIXED, "test__ordered": "gpcm"}, BINARY, []),
    "empty category": ({**SHIFTED, **MIXED, "test__thresholds": [0, 0, 0, 0, 8, 0]}, BINARY, []),
    "linear": (
        {**CONTINUOUS, "dif__items": [2], "dif__intercept": 0.3},
        [*FITTED, "raykov+joint", *CHOOSING, "alignment"],
        [],
    ),
    "criterion": ({**CONTINUOUS, "test__criterion": True, "sample__distribution": "skewed"}, CRITERION_METHODS, []),
}


def numbers(*parts):
    return np.nan_to_num(np.concatenate([np.ravel(part) for part in parts]), nan=-1).round(5).tolist()


def generated(probe):
    data, truth = generator.Generator(cell_of(**DATA[probe]))(1)
    text = data.to_frame().to_csv(float_format="%.6f", lineterminator="\n")
    digest = hashlib.sha256(text.encode()).digest()[:4]
    parameters = [] if truth.parameters is None else truth.parameters
    summary = numbers(list(digest), truth.items, parameters, truth.latent_mean, truth.effect_size)
    return {f"generator {generator.REVISION}: {probe}": summary}


def fitted(probe):
    design, methods, overwritten = FITS[probe]
    cell = cell_of(sample__n=900, analysis__methods=list(methods), analysis__anchors=[1, 6], **design)
    data, _ = generator.Generator(cell)(1)
    scores = data.scores.copy()
    for items, group, answer in overwritten:
        scores[items, data.bounds[group] : data.bounds[group + 1]] = answer
    model = model_for(replace(data, scores=scores), cell.settings.spec)
    return {f"{method.name} {method.revision}: {probe}": outcome(method, model) for method in cell.methods}


def outcome(method, model):
    try:
        verdict = method.decide(model)
    except NoSolution:
        return []
    evidence = [] if verdict.evidence is None else verdict.evidence
    return numbers(verdict.statistic, verdict.df, verdict.flagged, evidence, verdict.latent_mean, verdict.boundary)


def assert_as_recorded(results):
    recorded = json.loads(RECORD.read_text())
    for name, result in results.items():
        np.testing.assert_allclose(result, recorded[name], atol=2e-3, err_msg=name)


@pytest.mark.parametrize("probe", DATA)
def test_data_are_those_of_their_revision(probe):
    assert_as_recorded(generated(probe))


@pytest.mark.parametrize("probe", FITS)
def test_results_are_those_of_their_revision(probe):
    assert_as_recorded(fitted(probe))


if __name__ == "__main__":
    probes = [*map(generated, DATA), *map(fitted, FITS)]
    lines = [f" {json.dumps(name)}: {result}" for results in probes for name, result in results.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
