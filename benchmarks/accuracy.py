"""How far the scan's statistics are from fits with a far finer, wider grid and a far tighter stopping rule.

    python benchmarks/accuracy.py [data sets]

Designs are drawn at random and many are hostile: tiny or huge samples, steep and reversed items, guessing,
skew, missing answers and large DIF. Releases at a boundary are left out; they have no finite maximum.
"""

import sys

import numpy as np

import simmi
from simmi.kernels.fitting.optimiser import maximise
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.quadrature import rule_for
from simmi.simulation.generating.generator import Generator


def random_design(rng):
    pick, groups, probit = rng.choice, rng.choice([2, 2, 2, 3]), rng.random() < 0.25
    items = pick([4, 6, 9, 9, 13, 20, 30, 50])
    test = {"items": items, "link": "probit" if probit else "logit", "guessing": pick([0, 0, 0, 0.2])}
    test["loadings"] = {"uniform": [pick([0.3, 0.8, -1]), pick([1.5, 2, 2, 2.5, 3.5]) / (1.4 if probit else 1)]}
    test["thresholds"] = {"normal": [pick([0, 0, -1.5]), pick([0.3, 1, 1.5])]}
    sample = {"n": pick([60, 150, 400, 750, 750, 2000, 10_000, 50_000 if items < 12 else 3000])}
    sample |= {"means": [0, *rng.normal(0, 0.6, groups - 1)], "variances": [1, *rng.lognormal(0, 0.4, groups - 1)]}
    sample["distribution"] = pick(["normal"] * 4 + ["skewed", "heavy-tailed"])
    dif = {"count": rng.integers(items // 3 + 1), "placement": "random"}
    dif |= {"threshold": pick([0, 0.5, 1, 2]), "loading": pick([0, 0, 0.5, -0.5])}
    return {"test": test, "sample": sample, "dif": dif, "missing": {"rate": pick([0, 0, 0, 0.1, 0.4])}}


def careful_loglik(model, values, extras):
    step, steepest = model.integration.demand(values)
    problem = model.integration.on(rule_for(1, step / 1.8, 9.0), steepest)
    guide, bounds = model.m0.nearby.information, np.array([0, len(extras)])
    return maximise(problem, values, guide, model.slots, model.n_parameters, extras, bounds, 1e-9)[1][0]


def errors(design):
    cell = simmi.Scenario.read(design).cells[0]
    model = BinaryModel(Generator(cell)(1)[0].answering(), cell.settings.spec)
    if model.m0_attempt.trouble:
        return []
    scan, tested = model.scan(), model.hypotheses()
    base = careful_loglik(model, model.m0.values, tested.extras[:0])
    return [
        abs(scan.statistic[h] - 2 * (careful_loglik(model, scan.releases.values[h], tested.extras_of([[h]])[0]) - base))
        for h in np.flatnonzero(tested.df)
        if h not in scan.releases.trouble
    ]


if __name__ == "__main__":
    rng = np.random.default_rng(7)
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    found = np.concatenate([errors(random_design(rng)) for _ in range(count)])
    print(
        f"{len(found):,} statistics from {count} data sets: median error {np.median(found):.1e}, 99.9% under "
        f"{np.quantile(found, 0.999):.1e}, largest {found.max():.1e}; {(found > 0.002).sum()} over 0.002"
    )
