"""SIBTEST against mirt, and against its definition written out person by person."""

import numpy as np
import pandas as pd
import pytest
from rival_cases import IN_R, reference_model, verdict_of, with_answers, with_item_reversed
from support import model_of

from simmi.data.responses import MISSING
from simmi.errors import InputError, NoSolution


def matched_people(data, item, matching):
    """A row for each person who can be matched: their group, answer, score, and that score's error variance."""
    group = np.repeat(range(len(data.groups)), data.sizes)
    everything = pd.DataFrame(data.scores.T).where(data.scores.T != MISSING)
    answers = everything[matching]
    tops = np.array(data.categories)[matching] - 1
    stretch = tops.sum() / (answers.notna() @ tops)
    score = answers.mean().sum() + stretch * (answers - answers.mean()).sum(axis=1)
    deviations = answers - answers.groupby(group).transform("mean")
    error = stretch**2 * answers.count(axis=1) * deviations.var(axis=1)
    rounded = np.floor(score.clip(0, tops.sum()) + 0.5)
    return pd.DataFrame({"group": group, "answer": everything[item], "score": rounded, "error": error}).dropna()


def naive_sibtest(people):
    """The statistic and its df."""
    groups = [members for _, members in people.groupby("group")]
    scores = np.sort(people["score"].unique())
    alphas = [1 - members["error"].mean() / members["score"].var(ddof=0) for members in groups]
    true_scores = [
        pd.Series(members["score"].mean() + alpha * (scores - members["score"].mean()), scores)
        for members, alpha in zip(groups, alphas)
    ]
    target = sum(true_scores) / len(groups)
    corrected = []
    variances = []
    for members, true_score in zip(groups, true_scores):
        cells = members.groupby("score")["answer"].agg(["size", "mean", "var"]).assign(true=true_score)
        rise = cells.shift(-1).fillna(cells) - cells.shift(1).fillna(cells)
        is_used = (cells["size"] > 5) & (cells["var"] > 0) & cells.index.isin(scores[1:-1])
        corrected.append((cells["mean"] + rise["mean"] / rise["true"] * (target - true_score)).dropna()[is_used])
        variances.append((cells["var"] / cells["size"]).reindex(scores).fillna(0).to_numpy())

    differences = np.array([(corrected[0] - focal).reindex(scores) for focal in corrected[1:]])
    weights = ~np.isnan(differences) * people["score"].value_counts()[scores].to_numpy()
    weights = weights / weights.sum(axis=1, keepdims=True)
    betas = np.nansum(weights * differences, axis=1)
    covariance = weights * variances[0] @ weights.T + np.diag((weights**2 * variances[1:]).sum(axis=1))
    return betas @ np.linalg.solve(covariance, betas), len(betas)


@pytest.mark.parametrize("case", ["sim_paper_shape", "sim_graded", "sim_gpcm"])
def test_two_groups_agree_with_mirt(case):
    verdict = verdict_of("sibtest+unpurified", reference_model(case))
    assert verdict.statistic == pytest.approx(IN_R["sibtest"][case], rel=1e-6)


def test_three_groups_agree_with_mirt_where_all_can_use_the_same_scores():
    verdict = verdict_of("sibtest+unpurified", reference_model("sim_three_groups"))
    items = [0, 1, 3, 4, 5, 6]  # for the other two, mirt keeps a score that one group cannot use
    assert verdict.statistic[items] == pytest.approx(np.take(IN_R["sibtest"]["sim_three_groups"], items), rel=1e-6)
    assert (verdict.df == 2).all()


def test_named_anchors_are_the_score_and_are_not_tested():
    verdict = verdict_of("sibtest+anchored", reference_model("sim_paper_shape"), anchors=tuple(range(3, 9)))
    assert verdict.statistic[:3] == pytest.approx(IN_R["sibtest_on_items_4_to_9"], rel=1e-6)
    assert verdict.df.tolist() == [1] * 3 + [0] * 6
    assert verdict.group_flags.nonzero() == ([1], [0])


def test_one_anchor_is_refused():
    with pytest.raises(InputError, match="matches on the anchors"):
        verdict_of("sibtest+anchored", model_of(), anchors=(0,))


def test_anchors_that_are_named_for_another_method_are_ignored():
    model = model_of()
    assert verdict_of("sibtest", model, anchors=(0, 1)).p.tolist() == verdict_of("sibtest", model).p.tolist()


@pytest.mark.parametrize("case", ["sim_three_groups", "sim_missing", "sim_mixed"])
def test_the_kernel_follows_the_definition(case):
    model = reference_model(case)
    verdict = verdict_of("sibtest+unpurified", model)
    items = np.arange(model.spec.n_items)
    for item in (0, 2, 7):
        statistic, df = naive_sibtest(matched_people(model.data, item, items[items != item]))
        assert verdict.statistic[item] == pytest.approx(statistic)
        assert verdict.df[item] == df


def test_purification_clears_the_items_that_bias_in_the_score_accuses():
    model = model_of(
        test__items=12,
        sample__n=3000,
        sample__groups=3,
        sample__means=[0, -0.3, 0.3],
        dif__items=[2, 5],
        dif__groups=[3],
        dif__threshold=1.0,
    )
    assert verdict_of("sibtest+unpurified+holm", model).flagged.sum() > 2
    assert np.argwhere(verdict_of("sibtest+holm", model).group_flags).tolist() == [[2, 1], [2, 4]]


@pytest.mark.parametrize("case", ["sim_missing", "sim_graded"])
def test_reversing_an_item_changes_nothing(case):
    model = reference_model(case)
    expected = verdict_of("sibtest", model).statistic
    assert verdict_of("sibtest", with_item_reversed(model, 2)).statistic == pytest.approx(expected)


def test_a_constant_item_counts_as_one_that_was_not_given():
    model = reference_model("sim_paper_shape")
    constant = verdict_of("sibtest", with_answers(model, 4, 1))
    absent = verdict_of("sibtest", with_answers(model, 4, MISSING))
    assert constant.df.tolist() == [1, 1, 1, 1, 0, 1, 1, 1, 1]
    assert constant.statistic == pytest.approx(absent.statistic, nan_ok=True)


def test_an_item_that_one_group_never_passes_accuses_no_other():
    model = model_of(test__items=9, sample__n=2000, dif__items=[3], dif__threshold=30.0)
    verdict = verdict_of("sibtest", model)
    assert verdict.df.tolist() == [1, 1, 0, 1, 1, 1, 1, 1, 1]
    assert not verdict.flagged.any()


@pytest.mark.parametrize("group", [0, 2])
def test_a_group_that_never_saw_the_item_costs_a_degree_of_freedom(group):
    verdict = verdict_of("sibtest", with_answers(reference_model("sim_three_groups"), 3, MISSING, group))
    assert verdict.df.tolist() == [2, 2, 2, 1, 2, 2, 2, 2]


def test_tiny_groups_have_no_verdict():
    with pytest.raises(NoSolution, match="enough people"):
        verdict_of("sibtest", model_of(test__items=20, sample__n=12))
