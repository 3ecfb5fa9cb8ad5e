"""Reading sampling weights and clusters."""

import numpy as np
import pandas as pd
import pytest
from support import shared

import simmi
from simmi.data.reader import read_responses
from simmi.report.common.reading import account


def survey(n_schools=12, schools_are_shared=False, school_sd=0.7):
    """Two groups, with 20 people under each school number in each. The rows are shuffled."""
    random = np.random.default_rng(0)
    group, school = np.indices((2, n_schools, 20)).reshape(3, -1)[:2]
    school_means = random.normal(0, school_sd, (2, n_schools))
    trait = school_means[0 if schools_are_shared else group, school] + random.normal(size=len(group))
    answers = {f"q{item}": (trait + random.logistic(size=len(trait)) > 0).astype(int) for item in range(1, 9)}
    weight = random.uniform(1, 9, len(trait)) * (1 + 10 * group)
    frame = pd.DataFrame({"group": group, "school": school + 1, "wgt": weight, **answers})
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def read(frame, **options):
    return read_responses(frame, group="group", items="q*", **options)


def with_cell(column, value):
    frame = survey().astype({column: object})
    frame.loc[40, column] = value
    return frame


def assert_clusters_are(reading, frame, columns):
    expected = frame.loc[reading.responses.rows].groupby(columns, sort=False).ngroup()
    np.testing.assert_array_equal(reading.responses.clusters, expected)


def test_weights_follow_their_people_and_have_a_mean_of_one_in_each_group():
    frame = with_cell("wgt", 0).astype({"wgt": float})
    used = frame[frame["wgt"] > 0]
    expected = used["wgt"] / used.groupby("group")["wgt"].transform("mean")
    for weights in ("wgt", frame["wgt"].to_numpy()):
        reading = read(frame, weights=weights)
        np.testing.assert_allclose(reading.responses.weights, expected[reading.responses.rows])
        assert "1 person with a weight of 0" in account(reading)


@pytest.mark.parametrize(
    ("weight", "words"), [(-2, "negative"), (None, "missing"), (9999, "missing"), ("x", "number"), (np.inf, "number")]
)
def test_bad_weights_are_refused_only_for_people_who_are_used(weight, words):
    frame = with_cell("wgt", weight)
    with pytest.raises(simmi.InputError, match=f"column 'wgt', row 41: .*{words}"):
        read(frame, weights="wgt", missing=9999)
    assert read(frame.assign(group=frame["group"].drop(40)), weights="wgt").without_group == 1


def test_a_code_for_missing_answers_may_be_a_weight_or_a_school():
    reading = read(with_cell("wgt", 9), weights="wgt", cluster=["group", "school"], missing=9)
    assert len(reading.responses.weights) == 480
    assert reading.responses.clusters.max() + 1 == 24


@pytest.mark.parametrize("name", ["wgt", "weight", "TOTWGT", "W_FSTUWT", "final_weight"])
def test_an_unused_weight_is_mentioned(name):
    frame = survey().rename(columns={"wgt": name})
    assert f"'{name}' looks like a survey weight" in account(read_responses(frame, group="group"))
    assert read(frame, weights=name).unused_weights is None
    assert read(frame, exclude=name).unused_weights is None


@pytest.mark.parametrize(("schools_are_shared", "columns"), [(True, ["school"]), (False, ["group", "school"])])
def test_the_answers_show_whether_school_numbers_start_again(schools_are_shared, columns):
    frame = survey(150, schools_are_shared)
    reading = read(frame, cluster="school")
    assert_clusters_are(reading, frame, columns)
    assert "to judge by the answers" in account(reading)


def test_many_shared_labels_are_merged_if_the_answers_cannot_tell():
    frame = survey(40, school_sd=0)
    assert_clusters_are(read(frame, cluster="school"), frame, ["school"])


def test_a_few_shared_labels_are_asked_about():
    frame = survey(school_sd=0)
    with pytest.raises(simmi.InputError, match=r"cluster=\['group', 'school'\].*clusters_cross="):
        read(frame, cluster="school")
    assert_clusters_are(read(frame, cluster=["group", "school"]), frame, ["group", "school"])
    assert_clusters_are(read(frame, cluster="school", clusters_cross=True), frame, ["school"])
    assert_clusters_are(read(frame, cluster=frame["school"] + 100 * frame["group"]), frame, ["group", "school"])


@pytest.mark.parametrize("label", [None, "NA", -99])
def test_a_missing_cluster_is_refused(label):
    with pytest.raises(simmi.InputError, match="column 'school', row 41: the cluster is missing"):
        read(with_cell("school", label), cluster=["group", "school"], missing=-99)


def test_a_group_is_no_cluster():
    with pytest.raises(simmi.InputError, match="in one cluster"):
        read(survey(), cluster="group")


def test_pisas_schools_are_numbered_within_countries():
    frame = pd.read_csv(shared("real/pisa_26countries.csv"))
    reading = read_responses(frame, group="cnt", weights="wgt", cluster="SCHOOLID")
    assert_clusters_are(reading, frame, ["cnt", "SCHOOLID"])
