"""The files that a study leaves: quick figures after a run, and the full report."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from simmi.files import write_whole
from simmi.methods.catalogue import purpose
from simmi.report.common.document import Block, Heading, Image, Lead, count_of, in_words, to_html
from simmi.report.common.figures import rendered
from simmi.report.common.tables import as_csv, as_latex, as_markdown
from simmi.report.study import overviews
from simmi.report.study.curves import PANELS_A_PAGE, curves, facets
from simmi.report.study.summary import MEASURE_NAMES, StudyTables, failure_blocks, measure_name
from simmi.simulation.generating.population import DEFAULT_LOADINGS, DEFAULT_THRESHOLDS
from simmi.simulation.outcomes.diagnostics import Diagnostics
from simmi.simulation.scenarios.scenario import flattened
from simmi.simulation.scenarios.settings import Settings

_MOST_PAGES = 4
_MOST_ROWS = 3000
_MEASURES = (
    "The false discovery rate is the mean of each replication's share of flags "
    "that are false, 0 if it has none. Power is "
    "the mean share of the truly different parameters that are flagged. At item "
    "level an item counts once, however many of "
    "its parameters differ or are flagged; methods that decide on whole items "
    "have that level only. The rejection rate is "
    "the share of replications with any flag. A Monte Carlo error, in brackets, "
    "is the SD over replications divided by the "
    "root of their number; bands and bars are 1.96 of them. The effect size is the mean true dMACS of the biased items."
)


def write_quick_figures(study: StudyTables, folder: Path) -> None:
    for column in study.headline_columns:
        shown = facets(study, column)
        figure = curves(study, column, shown[: PANELS_A_PAGE // 2] if len(shown) > PANELS_A_PAGE else shown)
        if len(shown) > PANELS_A_PAGE:
            figure.supxlabel(
                f"{figure.get_supxlabel()}\n(the first of {len(shown):,} panels; simmi report shows the whole grid)",
                fontsize=10,
            )
        write_whole(folder / f"{column.removeprefix('item_')}.png", rendered(figure, dpi=110))


def _figures(study: StudyTables, found: Diagnostics) -> Iterator[tuple[str, Figure, str]]:
    """Each figure's file name and caption."""
    for column in [*study.headline_columns, "latent_mean_bias"]:
        name, title, shown = column.removeprefix("item_"), measure_name(column), facets(study, column)
        title = title[0].upper() + title[1:]
        starts = range(0, len(shown), PANELS_A_PAGE)[:_MOST_PAGES]
        for page, start in enumerate(starts, 1):
            part = shown[start : start + PANELS_A_PAGE]
            where = f" Panels {start + 1} to {start + len(part)} of {len(shown):,}." if len(starts) > 1 else ""
            guide = "" if "power" in column or "bias" in column else " The dotted line is the nominal level."
            yield (
                name + (f"-{page}" if page > 1 else ""),
                curves(study, column, part),
                f"{title}, with 95% Monte Carlo bands.{guide}{where}",
            )
        if "bias" not in column:
            yield f"{name}-heat-map", overviews.heat_map(study, column), f"{title} in every cell."
            if len(study.varied) > 2:
                yield (
                    f"{name}-nested-loop",
                    overviews.nested_loop(study, column),
                    f"{title} in every cell; the steps beneath say which.",
                )
    spread = f" With over {PANELS_A_PAGE} cells, an even spread of them is shown."
    if found.null_p:
        caption = "Unadjusted p-values when no item is biased. Above the diagonal, a test rejects too often."
        yield (
            "null-qq",
            overviews.null_qq(study, found),
            caption + spread * (len({n for n, _ in found.null_p}) > PANELS_A_PAGE),
        )
    if found.items:
        yield (
            "items",
            overviews.item_rates(study, found),
            "How often each item is flagged." + spread * (len(study.manifest.cells) > PANELS_A_PAGE),
        )


def _main_defaults(settings: Settings) -> dict[str, Any]:
    """What a reader needs to know, even where the scenario left it unsaid."""
    test, known = settings.test, flattened(settings.model_dump())
    keys = ["seed", "analysis.level", "sample.means", "sample.variances", "sample.distribution"]
    keys += ["test.link"] if test.indicators == "binary" else ["test.intercepts", "test.residual_variances"]
    defaults = {key: known[key] for key in keys}
    if test.loadings is None and test.discriminations is None:
        defaults["test.loadings"] = DEFAULT_LOADINGS[test.indicators]
    if test.thresholds is None and test.difficulties is None and test.indicators == "binary":
        defaults["test.thresholds"] = DEFAULT_THRESHOLDS
    return defaults


def _design(study: StudyTables) -> list[Block]:
    manifest, cells = study.manifest, study.manifest.cells
    given = flattened({key: value for key, value in manifest.scenario.items() if key not in ("grid", "title")})
    rows = {key: json.dumps(value) for key, value in (_main_defaults(cells[0].settings) | given).items()}
    rows |= {
        key: "varied: " + "; ".join(dict.fromkeys(json.dumps(cell.value(key)) for cell in cells))
        for key in manifest.grid_keys
    }
    kinds = {cell.design.get("test.indicators", "binary") for cell in cells}
    model = {
        "binary": "Binary answers follow P(y = 1) = F(loading · trait - threshold).",
        "continuous": "Continuous scores are intercept + loading · trait + normal error.",
    }
    source = (
        "A user's own function generated the data."
        if manifest.revisions["generator"].startswith("custom")
        else " ".join(model[kind] for kind in sorted(kinds))
    )
    return [
        f"{source} Each replication has its own random stream, and all methods see the same "
        "data. Keys that are not listed have their defaults.",
        pd.DataFrame(
            {"key": list(rows), "value": [value if len(value) < 400 else value[:400] + "…" for value in rows.values()]}
        ),
    ]


def _methods(study: StudyTables) -> pd.DataFrame:
    revisions = {name: study.manifest.revisions[name] for name in study.methods}
    purposes = [
        "a user's own function" if own.startswith("custom") else purpose(name) for name, own in revisions.items()
    ]
    return pd.DataFrame({"method": study.methods, "what it does": purposes, "revision": list(revisions.values())})


def write_report(study: StudyTables, found: Diagnostics, folder: Path) -> Path:
    manifest, summary = study.manifest, study.summary
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    measures = [
        name
        for base in MEASURE_NAMES
        for name in (base, f"item_{base}")
        if name in summary and summary[name].notna().any()
    ]
    headline = study.readable(study.headline_columns).assign(effect_size=summary["effect_size"])
    for name, table in {
        "results": headline,
        "all-measures": study.readable(measures),
        "failures": study.failures,
    }.items():
        for suffix, content in {
            "csv": as_csv(table),
            "md": as_markdown(table).encode(),
            "tex": as_latex(table).encode(),
        }.items():
            write_whole(folder / "tables" / f"{name}.{suffix}", content)
    images: list[Block] = []
    for name, figure, caption in _figures(study, found):
        png = rendered(figure, dpi=300 if figure.get_figwidth() < 8 else 170)
        write_whole(folder / "figures" / f"{name}.png", png)
        write_whole(folder / "figures" / f"{name}.pdf", rendered(figure, "pdf"))
        images.append(Image(png, caption, figure.get_figwidth()))
    counts = summary["replications"]
    effort = f"{counts.min():,}" + (f" to {counts.max():,}" if counts.max() > counts.min() else "")
    varying = f", varying {in_words(manifest.grid_keys)}" if manifest.grid_keys else ""
    versions = [one["versions"] | one["machine"] for one in manifest.environments]
    cut: list[Block] = [f"The tables stop at {_MOST_ROWS:,} rows; summary.csv has all."] * (len(summary) > _MOST_ROWS)
    blocks: list[Block] = [
        Heading("Aims"),
        Lead(f"To estimate the error rates and power of {in_words(study.methods)} in "
f"{count_of(len(manifest.cells), 'cell')}{varying}, with {effort} replications each."),
        Heading("Data generation"), *_design(study),
        Heading("Methods"),
        _methods(study),
        Heading("Measures"), _MEASURES,
        Heading("Results"), *images, *cut, headline.head(_MOST_ROWS),
        Heading("All measures"), study.readable(measures).head(_MOST_ROWS),
        Heading("Failures"), *(failure_blocks(study, 50) or ["Every replication has a verdict from every method."]),
        Heading("Versions"), (f"Store format {manifest.format}; generator revision "
f"{manifest.revisions['generator']}."), pd.DataFrame(versions),
    ]  # fmt: skip
    write_whole(path := folder / "report.html", to_html(blocks, manifest.title or "A simmi study").encode())
    return path
