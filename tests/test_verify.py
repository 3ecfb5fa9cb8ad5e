"""Statistical checks with numeric verdicts: `make verify`. The scenario checks resume from results/."""

import json

import numpy as np
import pytest
from joblib import Parallel, delayed
from scipy import stats
from support import ROOT, cell_of

import simmi
from simmi.analysis.fits import describe
from simmi.models.diagnostics.overall_fit import m2
from simmi.models.fitting import model_for
from simmi.simulation.generating.generator import Generator

pytestmark = pytest.mark.verify
REPLICATIONS = 1000
MODELS = {
    "2PL": {},
    "1PL": {"analysis__model": "1pl", "test__loadings": 1.3},
    "probit": {"test__link": "probit", "test__loadings": {"evenly": [0.5, 1.2]}},
    "missing": {"missing__rate": 0.15},
    "three groups": {"sample__means": [0.0, -0.3, 0.4]},
    "two factors, a cross-loading": {"test__factors": [[1, 2, 3, 4, 5], [5, 6, 7, 8, 9]], "test__loadings": 1.3},
    "three factors": {"test__factors": 3, "test__loadings": 1.4},
    "linear": {"test__indicators": "continuous"},
}


def null_replications(changes, numbers):
    cell = cell_of(test__items=9, sample__n=2000, **changes)
    generator, results = Generator(cell), []
    true = generator.population(1)
    truth = {"loadings": true.loadings, "latent_means": true.means, "latent_covariances": true.covariances}
    truth |= (
        {"intercepts": -true.thresholds} if cell.settings.spec.model == "linear" else {"thresholds": true.thresholds}
    )
    for replication in numbers:
        model = model_for(generator(replication)[0].answering(), cell.settings.spec)
        fit = describe(model, model.m0)
        z = np.concatenate(
            [((fit.estimates[name] - value) / fit.errors[name]).ravel() for name, value in truth.items()]
        )
        results.append((model.scan().p, z[np.isfinite(z)], m2(model)["p"] if "thresholds" in truth else np.nan))
    return results


@pytest.mark.parametrize("name", MODELS)
def test_uniform_p_values_and_coverage(name):
    parts = np.array_split(np.arange(1, REPLICATIONS + 1), 8)
    results = Parallel(-1)(delayed(null_replications)(MODELS[name], part.tolist()) for part in parts)
    p, z, m2_p = (np.array(column) for column in zip(*(row for part in results for row in part)))
    least_uniform = min(stats.kstest(column, "uniform").pvalue for column in p.T) * p.shape[1]
    size, coverage = (p < 0.05).mean(), (np.abs(z) < 1.96).mean(axis=0)
    print(
        f"\n{name}: size {size:.4f}; least uniform test, Bonferroni p {min(least_uniform, 1):.3f}; coverage "
        f"{coverage.mean():.4f} ({coverage.min():.3f} to {coverage.max():.3f}); M2 size {(m2_p < 0.05).mean():.3f}"
    )
    assert least_uniform > 0.001 and abs(size - 0.05) < 0.006
    assert abs(coverage.mean() - 0.95) < 0.008 and np.abs(coverage - 0.95).max() < 0.025  # 3.6 Monte Carlo errors
    assert np.isnan(m2_p).all() or stats.kstest(m2_p, "uniform").pvalue > 0.001


def test_contamination_matches_the_prototype(tmp_path):
    """FDR and power of raykov-bh and raykov-by, from an independent prototype with 1,000 replications."""
    expected = {
        (750, "[]"): [0.050, None, 0.015, None],
        (250, "[5]"): [0.087, 0.20, 0.039, 0.11],
        (750, "[5]"): [0.157, 0.76, 0.074, 0.63],
        (2000, "[5]"): [0.393, 1.00, 0.248, 1.00],
        (10000, "[5]"): [0.783, 1.00, 0.694, 1.00],
        (250, "[2, 5, 8]"): [0.136, 0.11, 0.063, 0.05],
        (750, "[2, 5, 8]"): [0.299, 0.52, 0.165, 0.33],
        (2000, "[2, 5, 8]"): [0.566, 0.97, 0.425, 0.92],
    }
    grid = {"sample.n, dif.items": [[n, json.loads(items)] for n, items in expected]}
    methods = {"methods": ["raykov-bh", "raykov-by"]}
    design = simmi.Scenario.read(ROOT / "benchmarks/bench-9.toml", grid=grid, analysis=methods, replications=2000)
    summary = simmi.run(design, out=tmp_path).summary
    found, errors = (summary[[f"fdr{end}", f"power{end}"]].to_numpy().reshape(-1, 4) for end in ("", "_mcse"))
    gaps = np.abs(found - np.array(list(expected.values()), float)) - [0.0005, 0.005] * 2  # less their rounding
    worst = np.nanmax(gaps / np.maximum(errors * np.sqrt(3), 1e-9))
    print(f"\ncontamination: the largest gap is {worst:.1f} joint Monte Carlo errors")
    assert worst < 3


def summary_of(name):
    return simmi.run(ROOT / f"scenarios/{name}.toml", out=ROOT / "results" / name).summary


def test_stepwise_limits():
    summary = summary_of("check-stepwise")
    ours, published = (summary[summary["method"] == name].set_index("cell") for name in ("stepwise", "raykov-bh"))
    steepest = ours["dif.items"].isin([str([7, 8, 9]), str(list(range(14, 21)))])
    limit = np.where(
        steepest, np.where(ours["sample.n"] < 2000, 0.15, 0.075), np.where(ours["sample.n"] < 750, 0.1, 0.075)
    )
    loss = published["power"] - ours["power"]
    print(
        f"\nstepwise: FDR at most {(ours['fdr'] / limit).max():.2f} of its limit; power at most {loss.max():.3f} lower"
    )
    assert (ours["fdr"] <= limit).all() and loss.max() <= 0.12


def test_every_method_has_its_nominal_size():
    summary = summary_of("check-calibration").set_index("method")
    size = summary["false_positive_rate"].fillna(summary["item_false_positive_rate"])
    size = size.where(summary.index.str.contains("none"), summary["item_fwer"])
    conservative = summary.index.str.contains("wald2|stepwise")
    print(f"\nsizes: {size.round(3).to_dict()}")
    assert size[~conservative].between(0.04, 0.06).all() and (size[conservative] < 0.05).all()


def test_purification_pattern():
    summary = summary_of("check-purification")
    rates = summary.pivot(index="dif.share", columns=["dif.direction", "method"], values="item_false_positive_rate")
    plain, purified = (rates["same", f"mantel-haenszel+{option}none"] for option in ("unpurified+", ""))
    print(f"\npurification: {plain[0]:.3f} to {plain[0.4]:.3f}, and {purified[0.4]:.3f} purified")
    assert plain.is_monotonic_increasing and plain[0.4] > 0.15 and purified[0.4] < 0.6 * plain[0.4]
    assert (rates["alternating"] - 0.05).abs().max(axis=None) < 0.01
