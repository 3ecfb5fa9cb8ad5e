"""Scores, reliability, observed curves, item fit and local dependence, against slow computations of their own."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from support import HERE, scenario

import simmi

MISSING_DATA = HERE / "reference/sim_missing/data.csv"
TRAIT = np.linspace(-7, 7, 281)


@pytest.fixture(scope="module")
def frame():
    """Shuffled, with one row that is left out."""
    frame = pd.read_csv(MISSING_DATA).sample(frac=1, random_state=1, ignore_index=True)
    frame.loc[3, frame.columns != "group"] = np.nan
    return frame


@pytest.fixture(scope="module")
def analysis(frame):
    return simmi.analyze(frame, group="group")


def curves_of(analysis, group, trait):
    """(traits, items) chances, from the final model as users read it."""
    final = analysis.final
    return expit(np.outer(trait, final["loadings"][group]) - final["thresholds"][group])


def posteriors(analysis, frame, group, trait):
    """One group's answers, and each person's posterior."""
    answers = frame[frame["group"] == f"g{group + 1}"].drop(columns="group").dropna(how="all")
    chances = curves_of(analysis, group, trait)
    mean = analysis.final["latent_means"][group][0]
    prior = norm.pdf(trait, mean, analysis.final["latent_covariances"][group][0][0] ** 0.5)
    weights = np.array(
        [prior * np.nanprod(chances * row + (1 - chances) * (1 - row), axis=1) for row in answers.to_numpy()]
    )
    return answers, weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("group", [0, 1])
def test_scores_and_reliability(analysis, frame, group):
    answers, posterior = posteriors(analysis, frame, group, TRAIT)
    eap = posterior @ TRAIT
    variance = posterior @ TRAIT**2 - eap**2
    scores = analysis.scores.loc[answers.index]
    assert scores["eap"].to_numpy() == pytest.approx(eap, abs=2e-3)
    assert scores["sd"].to_numpy() == pytest.approx(variance**0.5, abs=2e-3)
    expected = eap.var() / (eap.var() + variance.mean())
    assert analysis.reliability["reliability"][group] == pytest.approx(expected, abs=1e-3)


def test_a_row_that_is_left_out_has_no_scores(analysis, frame):
    assert len(analysis.scores) == len(frame)
    assert analysis.scores.index[analysis.scores.isna().any(axis=1)].tolist() == [3]
    first_rows = analysis.to_dict()["scores"]
    assert first_rows["eap"][3] is None
    assert first_rows["eap"][4:] == analysis.scores["eap_m0"][4:20].tolist()


def test_observed_means_and_item_fit(analysis, frame):
    trait = analysis.observed.traits[0]
    for item, name in enumerate(frame.columns.drop("group")[:3]):
        excess = 0.0
        for group in (0, 1):
            answers, posterior = posteriors(analysis, frame, group, trait)
            weights = posterior[answers[name].notna()]
            given = answers[name].dropna().to_numpy()
            people = weights.sum(axis=0)
            means = given @ weights / people
            assert analysis.observed.means(item, [group]) == pytest.approx(means, abs=1e-6)
            curve = curves_of(analysis, group, trait)[:, item]
            sampling = ((weights * (given[:, None] - curve)) ** 2).sum(axis=0) / people**2
            excess += people @ ((means - curve) ** 2 - sampling)
        rmsd = np.sqrt(max(excess, 0) / frame[name].count()) / frame[name].std(ddof=0)
        assert analysis.item_fit["rmsd"][item] == pytest.approx(rmsd, abs=1e-6)


def test_q3(analysis, frame):
    residuals = []
    for group in (0, 1):
        answers, posterior = posteriors(analysis, frame, group, TRAIT)
        residuals.append(answers - curves_of(analysis, group, posterior @ TRAIT))
    for pair in analysis.local_dependence.itertuples():
        both = [one[[pair.item, pair.other_item]].dropna() for one in residuals]
        centred = pd.concat([one - one.mean() for one in both])
        assert pair.n == len(centred)
        assert pair.q3 == pytest.approx(centred.corr().iloc[0, 1], abs=1e-3)
    assert not analysis.local_dependence["dependent"].any()


def test_a_misshapen_item_and_a_copied_one_are_found():
    data = simmi.generate(scenario(test__items=16, sample__n=1500))
    rng = np.random.default_rng(0)
    total = data.drop(columns="group").sum(axis=1)
    data["y1"] = (rng.random(len(data)) < np.where((total - 8).abs() > 3, 0.85, 0.2)).astype(int)  # a U
    data["y3"] = data["y3"].where(rng.random(len(data)) < 0.5, data["y2"])
    analysis = simmi.analyze(data, group="group", items="y*", method="raykov-bh")
    assert analysis.item_fit.query("fits_poorly")["item"].tolist() == ["y1"]
    assert analysis.local_dependence.query("dependent")[["item", "other_item"]].to_numpy().tolist() == [["y2", "y3"]]


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"test__categories": [2, 3, 4, 5, 3, 4]}, {"model": "graded"}),
        ({"test__categories": 3, "test__ordered": "gpcm"}, {"model": "gpcm"}),
        ({"test__indicators": "continuous"}, {"model": "linear"}),
        ({"test__items": 8, "test__factors": 2}, {"factor": {"a": "y1:y4", "b": "y5:y8"}}),
    ],
)
def test_a_right_model_of_any_kind_fits(changes, options):
    analysis = simmi.analyze(simmi.generate(scenario(sample__n=2000, **changes)), group="group", **options)
    assert analysis.item_fit["rmsd"].max() < 0.06
    assert not analysis.local_dependence["dependent"].any()


def test_the_terminal_computes_none_of_them(frame):
    analysis = simmi.analyze(frame, group="group")
    str(analysis)
    assert not {"observed", "item_fit", "local_dependence", "reliability", "scores"} & set(vars(analysis))
    assert not {"by_m0", "by_final"} & set(vars(analysis.scorer))
