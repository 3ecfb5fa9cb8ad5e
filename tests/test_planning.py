"""`simmi samplesize`: its theory, its search, and its answers against independent simulation."""

import math

import numpy as np
import pytest
from scipy.special import ndtr
from support import PAPER_DATA, ROOT, cli_json, refusal, scenario, write_toml

import simmi
from simmi.errors import InputError
from simmi.planning.crossing import Point, find_crossing
from simmi.planning.design import design_from
from simmi.planning.large_sample import Theory
from simmi.planning.simulated import Simulator

DESIGN = scenario(sample__n=[200, 100], dif__items=[3], dif__threshold=0.8)
TWO_CELLS = DESIGN | {"grid": {"dif.threshold": [0.5, 1]}}


def test_large_sample_theory_predicts_the_contaminated_fdr():
    simulated_fdr = {250: 0.079, 750: 0.158, 2000: 0.396, 10_000: 0.783}
    bench = simmi.Scenario.read(ROOT / "benchmarks/bench-9.toml", dif={"items": [5], "threshold": 0.5})
    theory = Theory(design_from(bench, None, "raykov-bh", "parameter"))
    assert {n: theory.rates(n).fdr for n in simulated_fdr} == pytest.approx(simulated_fdr, abs=0.025)


def test_crossing_finds_a_known_root():
    rng = np.random.default_rng(0)
    root = 35

    def true_rate(u):
        return ndtr(0.1 * u - 2.5)

    def measure(u, replications):
        rate = rng.binomial(replications, true_rate(u)) / replications
        return Point(u, rate, np.sqrt(rate * (1 - rate) / replications))

    guesses = np.geomspace(5, 300, 60)
    crossings = [find_crossing(measure, true_rate(root), guess, limits=(4, 400), mcse=0.006) for guess in guesses]
    assert max(abs(crossing.at - root) for crossing in crossings) < 1
    assert np.mean([crossing.interval[0] < root < crossing.interval[1] for crossing in crossings]) > 0.85


@pytest.mark.parametrize(("rate", "limit", "where"), [(0.1, 400, "above"), (math.nan, 400, "above"), (1.0, 4, "below")])
def test_a_crossing_beyond_the_limits_says_which(rate, limit, where):
    crossing = find_crossing(lambda u, _: Point(u, rate, 0.01), 0.8, guess=30, limits=(4, 400), mcse=0.006)
    assert (crossing.at, crossing.where) == (limit, where)


def test_the_answer_holds_in_an_independent_run(tmp_path, capsys):
    path = write_toml(tmp_path / "plan.toml", DESIGN)
    plan = cli_json(capsys, "samplesize", path, "--method", "raykov-bh", "--jobs", 1)
    reference, focal = plan["n"]
    fewest, most = plan["n_interval"]
    assert fewest <= reference <= most
    assert focal == math.ceil(reference / 2)
    assert plan["fdr"] > 0.075
    assert not plan["fdr_acceptable"]
    assert plan["fdr_ceiling_status"] in ("inside", "below")

    check = DESIGN | {
        "seed": 9,
        "replications": 5000,
        "analysis": {"methods": ["raykov-bh"]},
        "sample": DESIGN["sample"] | {"n": plan["n"]},
    }
    assert simmi.run(check, out=tmp_path / "out", jobs=1).summary["power"][0] == pytest.approx(0.8, abs=0.025)


def test_the_reverse_question_undoes_the_first():
    forward = simmi.sample_size(DESIGN, large_sample=True)
    reverse = simmi.sample_size(DESIGN, n=forward.n, large_sample=True)
    assert reverse.dif["threshold"] == pytest.approx(0.8, abs=0.03)
    assert f"{forward.n[1]:,}" in forward.paragraph


def test_any_needs_fewer_people_than_all():
    design = DESIGN | {"dif": {"items": [2, 3], "threshold": 0.8}, "test": {"items": 9}}

    def needed(measure):
        return simmi.sample_size(design, measure=measure, large_sample=True).n[0]

    assert needed("any") < needed("parameter") < needed("all")


def test_a_pilot_gives_the_items_and_the_allocation(capsys):
    plan = cli_json(capsys, "samplesize", "--pilot", PAPER_DATA, "--group", "group", "--dif", 0.5, "--large-sample")
    reference, focal = plan["n"]
    assert plan["scenario"]["test"]["items"] == 9
    assert focal / reference == pytest.approx(744 / 771, abs=0.01)


def test_theorys_interval_covers_simulation_when_the_placement_is_random():
    plan = simmi.sample_size(pilot=PAPER_DATA, group="group", dif=0.5, method="raykov-bh", large_sample=True)
    simulator = Simulator(plan.design, map)
    at_fewest, at_most = (simulator.rates(plan.design.with_n(n), 400).power for n in plan.n_interval)
    assert at_fewest < 0.8 < at_most
    assert plan.power_range[0] < 0.7 < 0.9 < plan.power_range[1]
    assert "on average over where the DIF falls" in plan.paragraph
    assert "each" not in plan.paragraph


def test_random_placements_give_every_item_the_same_turns():
    design = simmi.Scenario.of(scenario(dif__count=2, dif__placement="random", dif__threshold=0.8), None)
    theory = Theory(design_from(design, None, "raykov-bh", "parameter"))
    turns = sum(population.truth[:6] for population in theory.populations)
    assert turns.tolist() == [4] * 6


@pytest.mark.parametrize(
    ("design", "options", "words"),
    [
        (scenario(), [], "no DIF"),
        (DESIGN, ["--power", 1], "out of reach"),
        (scenario(dif__items=[3], dif__threshold=0.002), ["--large-sample"], "out of reach"),
        (TWO_CELLS, [], "--cell"),
    ],
)
def test_refusals(design, options, words, tmp_path, capsys):
    assert words in refusal(capsys, "samplesize", write_toml(tmp_path / "plan.toml", design), *options)


@pytest.mark.parametrize(
    ("design", "options", "keyword"),
    [(TWO_CELLS, {}, "cell="), (DESIGN, {"measure": "most"}, "measure="), (DESIGN, {"n": 5}, "n=")],
)
def test_refusals_name_keywords_in_python(design, options, keyword):
    with pytest.raises(InputError, match=keyword):
        simmi.sample_size(design, **options)


def test_dif_replaces_the_scenarios_sizes():
    design = DESIGN | {"dif": {"items": [3], "difficulty": 0.5}, "grid": {"dif.threshold": [0.3]}}
    assert simmi.sample_size(design, dif=1.0, method="raykov-bh", large_sample=True).dif == {"threshold": 1.0}
