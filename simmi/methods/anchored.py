"""The user names clean items; every other item is free, and each of its parameters is tied in turn."""

import numpy as np

from simmi.errors import NoSolution
from simmi.kernels.classical.testing import likelihood_ratio_tests
from simmi.methods.adjustment import rejected
from simmi.methods.verdict import Options, Verdict, unit_of
from simmi.models.core.model import Model


def decide(model: Model, options: Options) -> Verdict:
    if not model.usable.all() and (reason := model.unlinked(np.isin(np.arange(model.spec.n_items), options.anchors))):
        raise NoSolution(f"the anchors do not link the groups: {reason}")
    tested = model.hypotheses(options.joint)
    df = np.where(np.isin(tested.item, options.anchors), 0, tested.df)
    studied = df.nonzero()[0].tolist()
    fits = model.release(*tested.extras_of([studied] + [[h for h in studied if h != tied] for tied in studied]))
    fits.require_convergence()
    gains = np.zeros(len(df))
    gains[studied] = fits.loglik[0] - fits.loglik[1:]
    statistic, p = likelihood_ratio_tests(gains, df)
    boundary = tuple(h for m, h in enumerate(studied, 1) if 0 in fits.trouble or m in fits.trouble)
    for h in set(model.held_items) - set(options.anchors):  # free in every fit, so it keeps its own test
        scan, boundary = model.scan(options.joint), (*boundary, h)
        statistic[h], df[h], p[h] = scan.statistic[h], scan.df[h], scan.p[h]
    mean = model.focal_mean(fits.values[0])
    return Verdict(unit_of(options), statistic, df, p, rejected(p, options), mean, boundary)
