"""A change that alters results must raise a revision, so that a store never mixes the two.

If this fails, raise `generator.REVISION`, `FITS_REVISION` or the method's own revision, as fits the
change, then run this file as a script to record the new results.
"""

import json

import numpy as np
from support import HERE, cell_of

from simmi.methods.catalogue import CRITERION_METHODS
from simmi.models.fitting import model_for
from simmi.simulation.generating import generator

RECORD = HERE / "stores/revisions.json"
BINARY = ["raykov-bh", "raykov-by", "stepwise", "anchored", "wald2", "robust", "mantel-haenszel", "logistic"]
PROBES = [
    {
        "analysis__methods": BINARY,
        "analysis__anchors": [1, 6],
        "dif__threshold": 0.6,
        "missing__rate": 0.1,
        "test__guessing": 0.1,
    },
    {
        "analysis__methods": list(CRITERION_METHODS),
        "test__indicators": "continuous",
        "test__criterion": True,
        "sample__distribution": "skewed",
    },
]


def current():
    results = {}
    for i, probe in enumerate(PROBES):
        cell = cell_of(sample__n=900, dif__items=[2], **probe)
        data, _ = generator.Generator(cell)(1)
        results[f"generator {generator.REVISION}, probe {i}"] = data.scores.sum(axis=1).tolist()
        model = model_for(data, cell.settings.spec)
        for method in cell.methods:
            verdict = method.decide(model)
            numbers = [verdict.statistic, verdict.flagged, [] if verdict.evidence is None else verdict.evidence]
            results[f"{method.name} {method.revision}"] = np.nan_to_num(np.concatenate(numbers)).round(5).tolist()
    return results


def test_results_are_those_of_their_revision():
    recorded = json.loads(RECORD.read_text())
    for name, numbers in current().items():
        np.testing.assert_allclose(numbers, recorded[name], atol=2e-3, err_msg=name)


if __name__ == "__main__":
    RECORD.write_text(
        "{\n" + ",\n".join(f" {json.dumps(name)}: {numbers}" for name, numbers in current().items()) + "\n}\n"
    )
