"""Stored results open, whole, whichever format they are in and whatever has become of the code that made them."""

import base64
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from studies import SMALL, skip_drawing, snapshot, stored_counts, summary_of
from support import HERE, cell_of

import simmi
from simmi.methods import raykov
from simmi.methods.catalogue import Method
from simmi.models.core.specification import Specification
from simmi.simulation.storage import format_1

STORES = HERE / "stores"
NEW_MEASURES = ["latent_mean_rmse", "latent_mean_rmse_mcse", "latent_mean_coverage", "latent_mean_coverage_mcse"]


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A copy of the format-1 sample, and code that claims its revisions, so that it can be resumed."""
    folder = shutil.copytree(STORES / "format-1", tmp_path / "old")
    revisions = manifest_of(folder)["revisions"]
    monkeypatch.setattr(Method, "revision", property(lambda method: revisions[method.name]))
    monkeypatch.setattr("simmi.simulation.generating.generator.revision", lambda: revisions["generator"])
    return folder


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def resume(folder, **options):
    return simmi.run(manifest_of(folder)["scenario"], out=folder, jobs=1, **options)


def labels_in(rows):
    """Of the first replication that has a verdict, as text."""
    first = rows[rows["replication"] == rows.dropna(subset="flagged")["replication"].min()]
    return [f"{row.item} {row.parameter} {row.factor}".removesuffix(" <NA>") for row in first.itertuples()]


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_each_sample_opens_whole(name):
    expected = pd.read_csv(STORES / name / "summary.csv")
    study = simmi.open_study(STORES / name)
    opened = study.summary[expected.columns].astype({"sample.n": str})  # lists, as a CSV holds them
    pd.testing.assert_frame_equal(opened, expected, check_dtype=False)
    rows = study.load()
    assert len(rows.drop_duplicates(["cell", "method", "replication"])) == expected["replications"].sum()
    assert rows["failure"].notna().sum() == expected["failed"].sum() > 0


def test_format_2_gives_the_rows_that_it_was_made_with():
    expected = pd.read_csv(STORES / "format-2/rows.csv", dtype=str, keep_default_na=False)
    assert simmi.load(STORES / "format-2")[expected.columns].to_csv(index=False) == expected.to_csv(index=False)


def test_format_1_has_an_rmse_and_no_coverage():
    study = simmi.open_study(STORES / "format-1")
    assert study.summary.query("method == 'raykov-bh'")["latent_mean_rmse"].gt(0).all()
    assert study.summary["latent_mean_coverage"].isna().all()
    assert study.load()[["latent_mean_lower", "latent_mean_upper"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("name", "items"),
    [("format-1", ["y1", "y2", "y3", "y4", "y5"]), ("format-2", ["verbs", "nouns", "idioms", "tenses", "accents"])],
)
def test_labels_do_not_depend_on_todays_order(name, items, monkeypatch):
    reordered = Specification(5).parameters[::-1]
    monkeypatch.setattr(Specification, "parameters", property(lambda spec: reordered))
    by_parameter = simmi.load(STORES / name, cells=[2], methods=["raykov-bh"])
    assert labels_in(by_parameter) == [f"{item} threshold" for item in items] + [f"{item} loading 1" for item in items]
    assert by_parameter.query("truth")["item"].unique().tolist() == [items[1]]
    by_item = simmi.load(STORES / name, cells=[2], methods=["mantel-haenszel"])
    assert labels_in(by_item) == [f"{item} item" for item in items]


@pytest.mark.parametrize(
    ("changes", "loadings"),
    [
        ({"analysis__model": "1pl"}, ""),
        ({"test__factors": 2}, "y1:1 y2:1 y3:1 y4:2 y5:2 y6:2"),
        ({"test__factors": [[4, 5, 6], [1, 2, 3, 4]]}, "y1:2 y2:2 y3:2 y4:1 y4:2 y5:1 y6:1"),
        ({"test__loadings": [[0, 1], [0, 1], [1, 1], [1, 0], [1, 0], [0, 1]]}, "y1:2 y2:2 y3:1 y3:2 y4:1 y5:1 y6:2"),
        ({"test__indicators": "continuous", "test__criterion": True}, "y:1 z1:1 z2:1 z3:1 z4:1 z5:1"),
    ],
)
def test_the_labels_of_format_1(changes, loadings):
    labels = format_1.labels_of(cell_of(**changes).design)
    kind = "intercept" if "test__indicators" in changes else "threshold"
    assert labels.parameters[:6] == tuple((item, kind, None) for item in labels.items)
    assert [f"{label.item}:{label.factor}" for label in labels.parameters[6:]] == loadings.split()


def test_item_names_may_change_between_replications(tmp_path):
    def shuffled(rng, settings):
        frame = simmi.generate(SMALL).set_index("group")
        frame.columns = rng.permutation(list("abcdef"))
        return frame.reset_index(), [("c", "threshold")]

    rows = simmi.run(SMALL, out=tmp_path, generator=shuffled, jobs=1).load()
    assert rows.query("truth")["item"].tolist() == ["c"] * 10
    assert rows.groupby("replication")["item"].first().nunique() > 1


def test_the_latent_means_rmse_and_coverage(tmp_path, monkeypatch):
    without_interval = raykov.decide

    def with_interval(model, options):
        verdict = without_interval(model, options=options)
        mean = verdict.latent_mean
        return verdict._replace(latent_mean_lower=mean - 0.1, latent_mean_upper=mean + 0.1)

    monkeypatch.setattr(raykov, "decide", with_interval)
    design = SMALL | {"replications": 60, "analysis": {"methods": ["raykov-bh", "mantel-haenszel"]}}
    study = simmi.run(design, out=tmp_path / "whole", jobs=1)
    rows = study.load(methods=["raykov-bh"]).drop_duplicates("replication")
    squared = (rows["latent_mean"] - rows["true_latent_mean"]) ** 2
    covered = squared <= 0.1**2
    rmse = np.sqrt(squared.mean())
    expected = [rmse, squared.sem() / (2 * rmse), covered.mean(), covered.sem()]
    assert study.summary.loc[0, NEW_MEASURES].tolist() == pytest.approx(expected, rel=1e-4)
    assert 0 < covered.mean() < 1
    assert np.isnan(study.summary.at[1, "latent_mean_coverage"])
    for shard in ("2/2", "1/2"):
        in_pieces = simmi.run(design, out=tmp_path / "pieces", shard=shard, jobs=1)
    assert in_pieces.summary.equals(study.summary)


def test_a_format_1_folder_resumes(old):
    before = simmi.load(old)
    rows = resume(old, replications=10).load()
    assert stored_counts(old) == [10] * 12
    assert manifest_of(old)["format"] == 2
    pd.testing.assert_frame_equal(rows.query("replication <= 8").reset_index(drop=True), before)
    assert (old / "power.png").read_bytes() != (STORES / "format-1/power.png").read_bytes()


def test_a_format_1_folder_with_no_chunks_is_run_again_but_not_with_less(old, monkeypatch):
    skip_drawing(monkeypatch)
    shutil.rmtree(old / "chunks")
    with pytest.raises(simmi.InputError, match="covers more replications"):
        resume(old, replications=2)
    assert summary_of(manifest_of(old)["scenario"], old).count(b"latent_mean_rmse,") == 1


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("summary.csv", lambda content: content + b"my note\n"),
        ("summary.csv", lambda content: content.replace(b"0.2886751346", b"0.29")),
        ("failures.csv", lambda content: b"pupil,failed\n1,2\n"),
        ("power.png", lambda content: content.replace(b"pHYs", b"mine")),
    ],
)
def test_the_users_files_in_a_format_1_folder_are_kept(name, edit, old):
    (old / name).write_bytes(edit((old / name).read_bytes()))
    before = snapshot(old)
    with pytest.raises(simmi.InputError, match=f"did not write {name}"):
        resume(old)
    assert snapshot(old) == before


def test_a_format_1_report_is_replaced_but_not_a_figure_that_it_does_not_show(old, monkeypatch):
    skip_drawing(monkeypatch)
    (old / "figures").mkdir()
    (old / "figures/power.png").write_bytes(b"the page's figure")
    (old / "figures/fdr.png").write_bytes(b"my figure")
    image = base64.b64encode(b"the page's figure").decode()
    (old / "report.html").write_text(f'<img src="data:image/png;base64,{image}"> Store format 1; generator revision')
    with pytest.raises(simmi.InputError, match=r"did not write figures/fdr\.png as"):
        simmi.open_study(old).report()
    (old / "figures/fdr.png").unlink()
    assert "<h2>Aims</h2>" in simmi.open_study(old).report().read_text(encoding="utf-8")


def test_a_store_outlives_its_methods_and_options(old, monkeypatch):
    skip_drawing(monkeypatch)
    monkeypatch.setattr("simmi.methods.catalogue._CATALOGUE", {})
    manifest = manifest_of(old)
    for cell in manifest["cells"]:
        cell["design"]["analysis.retired"] = True
    (old / "manifest.json").write_text(json.dumps(manifest))
    study = simmi.open_study(old)
    assert set(study.load()["method"]) == {"raykov-bh", "stepwise", "mantel-haenszel"}
    assert "this release of simmi does not have" in study.report().read_text(encoding="utf-8")


def test_a_later_format_is_refused(old):
    (old / "manifest.json").write_text(json.dumps(manifest_of(old) | {"format": 99}))
    with pytest.raises(simmi.InputError, match="format 99, from a later simmi"):
        resume(old, force=True)
