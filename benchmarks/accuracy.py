"""How far the scan's statistics are from fits with a far finer, wider grid and a far tighter stopping rule.

    python benchmarks/accuracy.py [data sets]

Binary and ordered designs are drawn at random, and many are hostile: tiny or huge samples, steep and reversed items,
guessing, rare and empty categories, skew, missing answers and large DIF. Releases at a boundary are left out; they
have no finite maximum.
"""

import sys

import numpy as np

import simmi
from simmi.kernels.coding import RADIX_COMPLETE
from simmi.kernels.fitting.optimiser import maximise
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.by_sums import BySums
from simmi.models.categorical.by_tables import ByTables
from simmi.models.categorical.empty_categories import at_limits
from simmi.models.categorical.ordered import OrderedModel
from simmi.models.categorical.quadrature import rule_for
from simmi.models.core.hypotheses import NO_EXTRAS
from simmi.models.core.model import ONE_MODEL, with_extras
from simmi.simulation.generating.generator import Generator

STEP_DIVISOR = 1.8  # the careful grid is this much finer,
RADIUS = 9.0  # and this wide, in SDs
CAREFUL_TOLERANCE = 1e-9
PROMISED_ERROR = 0.002


def random_design(rng):
    """A scenario. A value that is listed more often is drawn more often."""
    pick = rng.choice
    n_groups = pick([2, 2, 2, 3])
    probit = rng.random() < 0.25
    n_items = pick([4, 6, 9, 9, 13, 20, 30, 50])
    test = {
        "items": n_items,
        "link": "probit" if probit else "logit",
        "guessing": pick([0, 0, 0, 0.2]),
        "loadings": {"uniform": [pick([0.3, 0.8, -1]), pick([1.5, 2, 2, 2.5, 3.5]) / (1.4 if probit else 1)]},
        "thresholds": {"normal": [pick([0, 0, -1.5]), pick([0.3, 1, 1.5])]},
    }
    sample = {
        "n": pick([60, 150, 400, 750, 750, 2000, 10_000, 50_000 if n_items < 12 else 3000]),
        "means": [0, *rng.normal(0, 0.6, n_groups - 1)],
        "variances": [1, *rng.lognormal(0, 0.4, n_groups - 1)],
        "distribution": pick(["normal"] * 4 + ["skewed", "heavy-tailed"]),
    }
    dif = {
        "count": rng.integers(n_items // 3 + 1),
        "placement": "random",
        "threshold": pick([0, 0.5, 1, 2]),
        "loading": pick([0, 0, 0.5, -0.5]),
    }
    return {"test": test, "sample": sample, "dif": dif, "missing": {"rate": pick([0, 0, 0, 0.1, 0.4])}}


def random_ordered_design(rng):
    design = random_design(rng)
    test = design["test"]
    test["items"] = min(test["items"], 30)
    most = rng.choice([3, 4, 5, 5, 7, 12])
    is_mixed = rng.random() < 0.3
    test["categories"] = [most, *rng.integers(2 if is_mixed else most, most + 1, test["items"] - 1)]
    test["ordered"] = rng.choice(["graded", "gpcm"]) if test["link"] == "logit" else "graded"
    del test["guessing"]
    design["sample"]["n"] = min(design["sample"]["n"], 10_000)
    design["dif"]["count"] = min(design["dif"]["count"], test["items"] // 3)
    return design


def random_design_with_many_groups(rng):
    design = random_ordered_design(rng) if rng.random() < 0.3 else random_design(rng)
    n_groups = rng.choice([4, 5, 6, 10, 20, 40])
    design["test"]["items"] = n_items = min(design["test"]["items"], 300 // n_groups)
    if "categories" in design["test"]:
        design["test"]["categories"] = np.minimum(design["test"]["categories"][:n_items], 5)
    design["dif"]["count"] = min(design["dif"]["count"], n_items // 3)
    design["dif"]["background_sd"] = rng.choice([0, 0.15])
    design["sample"] |= {
        "n": min(design["sample"]["n"], 20_000 // n_groups),
        "means": [0, *rng.normal(0, 0.6, n_groups - 1)],
        "variances": [1, *rng.lognormal(0, 0.4, n_groups - 1)],
    }
    return design


def careful_loglik(model, values, extras):
    """The maximum of M0 plus `extras`, from these values."""
    integration = model.integration
    if isinstance(integration, BySums):  # tables share none of its short cuts
        integration = ByTables(model.fitted_data, model.spec, RADIX_COMPLETE)
    step, steepest = integration.demand(values)
    problem = integration.on(rule_for(1, step / STEP_DIVISOR, RADIUS), steepest)
    guide = model.m0.nearby.information
    slots = with_extras(model.slots, extras)
    if model.empty_categories:
        values, slots = at_limits(values, slots, model.table, model.family, model.category_counts)
        guide = model.curvature(values).information
    _, loglik, _ = maximise(
        problem, values, guide, slots, int(slots.max()) + 1, NO_EXTRAS, ONE_MODEL, CAREFUL_TOLERANCE
    )
    return loglik[0]


def errors_in(design):
    """The error of each statistic that has a finite maximum, in one data set."""
    cell = simmi.Scenario.read(design).cells[0]
    data, _ = Generator(cell)(1)
    spec = cell.settings.spec
    model = (BinaryModel if spec.family.is_binary else OrderedModel)(data.answering(), spec)
    if model.m0_attempt.trouble:
        return
    scan = model.scan()
    tested = model.hypotheses()
    m0_loglik = careful_loglik(model, model.m0.values, NO_EXTRAS)
    for hypothesis in np.flatnonzero(tested.df):
        if hypothesis not in scan.releases.trouble:
            extras, _ = tested.extras_of([[hypothesis]])
            gain = careful_loglik(model, scan.releases.values[hypothesis], extras) - m0_loglik
            yield abs(scan.statistic[hypothesis] - 2 * gain)


def measure(kind, draw_design, n_data_sets):
    rng = np.random.default_rng(7)
    errors = np.array([error for _ in range(n_data_sets) for error in errors_in(draw_design(rng))])
    print(
        f"{kind}: {len(errors):,} statistics from {n_data_sets} data sets: median error {np.median(errors):.1e}, "
        f"99.9% under {np.quantile(errors, 0.999):.1e}, largest {errors.max():.1e}; "
        f"{(errors > PROMISED_ERROR).sum()} over {PROMISED_ERROR}"
    )


if __name__ == "__main__":
    n_data_sets = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    measure("Binary", random_design, n_data_sets)
    measure("Ordered", random_ordered_design, n_data_sets)
    measure("4 to 40 groups", random_design_with_many_groups, n_data_sets // 2)
