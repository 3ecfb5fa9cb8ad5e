import numpy as np
import pytest
from scipy.special import ndtr
from support import PAPER_DATA, ROOT, cli_json, refusal, scenario, write_toml

import simmi
from simmi.planning.crossing import find_crossing
from simmi.planning.design import design_from
from simmi.planning.large_sample import Theory

DESIGN = scenario(sample__n=[200, 100], dif__items=[3], dif__threshold=0.8)


def test_large_sample_theory_predicts_the_contaminated_fdr():
    bench = simmi.Scenario.read(ROOT / "benchmarks/bench-9.toml", dif={"items": [5], "threshold": 0.5})
    theory = Theory(design_from(bench, None, "raykov-bh", "parameter"))
    assert [theory.rates(n).fdr for n in (250, 750, 2000, 10000)] == pytest.approx(
        [0.079, 0.158, 0.396, 0.783], abs=0.025
    )


def test_crossing_finds_a_known_root():
    rng = np.random.default_rng(0)

    def measure(u, replications):
        rate = rng.binomial(replications, ndtr(0.1 * u - 2.5)) / replications
        return u, rate, np.sqrt(rate * (1 - rate) / replications)

    found = [find_crossing(measure, ndtr(1.0), guess, (4, 400), 0.006) for guess in np.geomspace(5, 300, 60)]
    assert max(abs(one.at - 35) for one in found) < 1
    assert np.mean([one.interval[0] < 35 < one.interval[1] for one in found]) > 0.85


def test_the_answer_holds_in_an_independent_run(tmp_path, capsys):
    found = cli_json(
        capsys, "samplesize", write_toml(tmp_path / "s.toml", DESIGN), "--method", "raykov-bh", "--jobs", 1
    )
    assert found["n_interval"][0] <= found["n"][0] <= found["n_interval"][1] and found["n"][1] == -(-found["n"][0] // 2)
    assert found["fdr"] > 0.075 and not found["fdr_acceptable"] and found["fdr_ceiling_status"] in ("inside", "below")
    check = DESIGN | {
        "seed": 9,
        "replications": 5000,
        "analysis": {"methods": ["raykov-bh"]},
        "sample": DESIGN["sample"] | {"n": found["n"]},
    }
    assert simmi.run(check, out=tmp_path / "out", jobs=1).summary["power"][0] == pytest.approx(0.8, abs=0.025)


def test_the_reverse_question_undoes_the_first():
    forward = simmi.sample_size(DESIGN, large_sample=True)
    assert simmi.sample_size(DESIGN, n=forward.n, large_sample=True).dif["threshold"] == pytest.approx(0.8, abs=0.03)
    assert str(forward.n[1]) in forward.paragraph.replace(",", "")


def test_any_needs_fewer_people_than_all():
    design = DESIGN | {"dif": {"items": [2, 3], "threshold": 0.8}, "test": {"items": 9}}
    sizes = [simmi.sample_size(design, measure=one, large_sample=True).n[0] for one in ("any", "parameter", "all")]
    assert sizes[0] < sizes[1] < sizes[2]


def test_a_pilot_gives_the_items_and_the_allocation(capsys):
    found = cli_json(capsys, "samplesize", "--pilot", PAPER_DATA, "--group", "group", "--dif", 0.5, "--large-sample")
    assert found["scenario"]["test"]["items"] == 9 and found["n"][1] / found["n"][0] == pytest.approx(
        744 / 771, abs=0.01
    )


@pytest.mark.parametrize(
    ("design", "options", "words"),
    [
        (scenario(), [], "no DIF"),
        (DESIGN, ["--power", 1], "out of reach"),
        (scenario(dif__items=[3], dif__threshold=0.002), ["--large-sample"], "out of reach"),
        (DESIGN | {"grid": {"dif.threshold": [0.5, 1]}}, [], "--cell"),
    ],
)
def test_refusals(design, options, words, tmp_path, capsys):
    assert words in refusal(capsys, "samplesize", write_toml(tmp_path / "s.toml", design), *options)


def test_dif_replaces_the_scenarios_sizes():
    design = DESIGN | {"dif": {"items": [3], "difficulty": 0.5}, "grid": {"dif.threshold": [0.3]}}
    assert simmi.sample_size(design, dif=1.0, method="raykov-bh", large_sample=True).dif == {"threshold": 1.0}
