"""A user's own method and generator."""

import numpy as np
import pandas as pd
import pytest
from support import scenario

import simmi

DESIGN = scenario(analysis__methods=["raykov-bh"], dif__items=[1], dif__threshold=3.0)


def gap_method(cutoff):
    def gaps(data):
        if data["y2"].iloc[0]:
            raise ValueError("=odd first row")
        return data.groupby("group").mean().diff().iloc[-1].abs() > cutoff

    return gaps


def test_a_method_runs_in_parallel_and_resumes(tmp_path):
    simmi.run(DESIGN, out=tmp_path / "a", methods=[gap_method(0.3)], jobs=2, replications=15)
    study = simmi.run(DESIGN, out=tmp_path / "a", methods=[gap_method(0.3)], jobs=2)
    assert study.summary.equals(simmi.run(DESIGN, out=tmp_path / "b", methods=[gap_method(0.3)], jobs=1).summary)
    row = study.summary.iloc[1]
    assert (row["method"], row["item_power"], row["item_fdr"]) == ("gaps", 1, 0) and np.isnan(row["power"])
    assert study.failures[["reason", "count"]].to_numpy().tolist() == [["ValueError: =odd first row", row["failed"]]]
    assert "odd first row" in str(study)
    with pytest.raises(simmi.InputError, match="another revision of gaps"):
        simmi.run(DESIGN, out=tmp_path / "a", methods=[gap_method(0.2)])


def test_p_values_are_adjusted_and_wrong_shapes_fail(tmp_path):
    methods = {"=p": lambda data: [0.004, 0.02] + [0.5] * 10, "short": lambda data: [True]}
    summary = simmi.run(DESIGN, out=tmp_path, methods=methods, jobs=1).summary.set_index("method")
    assert summary.loc["=p", ["power", "fdr"]].tolist() == [1, 0] and summary.at["short", "failed"] == 40
    assert "'=p" in (tmp_path / "summary.csv").read_text()


def test_a_generator(tmp_path):
    def shifted(rng, settings):
        group = np.repeat([0, 1], settings.sizes)
        eta = rng.normal(size=(len(group), 1)) * 1.5 - np.outer(group, np.arange(6) == 2) * settings.custom["shift"]
        frame = pd.DataFrame((eta > rng.logistic(size=eta.shape)).astype(int), columns=list("abcdef"))
        return frame.assign(group=group), [("c", "threshold")]

    design = scenario(grid={"custom.shift": [0.1, 2.0]}, analysis__methods=["stepwise"])
    power = simmi.run(design, out=tmp_path, generator=shifted, jobs=2).summary["power"]
    assert power[0] < 0.2 and power[1] == 1
    with pytest.raises(simmi.InputError, match="another revision of generator"):
        simmi.run(design, out=tmp_path)
