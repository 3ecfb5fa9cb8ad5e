"""A study's full report: a page, with its figures and tables as files beside it."""

import json
from collections.abc import Callable
from typing import Any

import pandas as pd

from simmi.errors import InputError
from simmi.methods.catalogue import purpose
from simmi.models.families.catalogue import FAMILIES
from simmi.models.families.family import ItemFamily
from simmi.report.common.document import Block, Heading, Image, Lead, to_html
from simmi.report.common.figures import rendered
from simmi.report.common.tables import as_csv, as_latex, as_markdown
from simmi.report.common.wording import count_of, in_words
from simmi.report.study.gallery import exhibits
from simmi.report.study.summary import MEASURE_NAMES, StudyTables, failure_blocks, shortfall_blocks
from simmi.simulation.outcomes.diagnostics import Diagnostics
from simmi.simulation.running.revision import CUSTOM_PREFIX
from simmi.simulation.scenarios.cell import flattened
from simmi.simulation.scenarios.settings import family_name
from simmi.simulation.storage.manifest import Manifest, StoredCell

PAGE = "report.html"
_TABLE_FORMATS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    "csv": as_csv,
    "md": lambda table: as_markdown(table).encode(),
    "tex": lambda table: as_latex(table).encode(),
}
# Figures are sharp enough for print; a wide one, which is shrunk to fit a page, needs fewer dots.
_PRINT_DPI = 300
_WIDE_DPI = 170
_WIDE_INCHES = 8
# What the page shows; the files have all.
_MOST_ROWS = 3000
_MOST_REASONS = 50
_LONGEST_VALUE = 400  # characters

# Keys that are shown even at their defaults: always, and if the items' family takes them.
_MAIN_KEYS = ("seed", "analysis.level", "sample.means", "sample.variances", "sample.distribution")
_MAIN_FAMILY_KEYS = ("test.link", "test.intercepts", "test.residual_variances")
_MEASURES = (
    "The false discovery rate is the mean of each replication's share of flags that are false, 0 if it has none. "
    "Power is the mean share of the truly different parameters that are flagged. "
    "At item level an item counts once, however many of its parameters differ or are flagged; "
    "methods that decide on whole items have that level only. "
    "The rejection rate is the share of replications with any flag. "
    "The focal latent mean has its bias, its root mean squared error (RMSE) and, "
    "where a method gives a 95% interval, the share of those that cover the true mean. "
    "A Monte Carlo error, in brackets, is the SD over replications divided by the root of their number "
    "(for the RMSE, by the delta method); bands and bars are 1.96 of them. "
    "The effect size is the mean true dMACS of the biased items."
)


class Report:
    """Its files can be named before any is made."""

    def __init__(self, study: StudyTables, diagnostics: Diagnostics) -> None:
        self.study = study
        self.exhibits = list(exhibits(study, diagnostics))
        measures = [column for name in MEASURE_NAMES for column in (name, f"item_{name}") if study.has(column)]
        self.tables = {
            "results": study.readable(study.headline_columns).assign(effect_size=study.summary["effect_size"]),
            "all-measures": study.readable(measures),
            "failures": study.failures,
        }

    def file_names(self) -> list[str]:
        tables = [f"tables/{name}.{suffix}" for name in self.tables for suffix in _TABLE_FORMATS]
        figures = [f"figures/{exhibit.name}.{suffix}" for exhibit in self.exhibits for suffix in ("png", "pdf")]
        return [PAGE, *tables, *figures]

    def files(self) -> dict[str, bytes]:
        files = {}
        for name, table in self.tables.items():
            for suffix, formatted in _TABLE_FORMATS.items():
                files[f"tables/{name}.{suffix}"] = formatted(table)
        images = []
        for exhibit in self.exhibits:
            figure = exhibit.draw()
            inches = figure.get_figwidth()
            png = rendered(figure, dpi=_PRINT_DPI if inches < _WIDE_INCHES else _WIDE_DPI)
            files[f"figures/{exhibit.name}.png"] = png
            files[f"figures/{exhibit.name}.pdf"] = rendered(figure, "pdf")
            images.append(Image(png, exhibit.caption, inches))
        files[PAGE] = to_html(self._blocks(images), self.study.manifest.title or "A simmi study").encode()
        return files

    def _blocks(self, images: list[Image]) -> list[Block]:
        study = self.study
        results: list[Block] = list(images)
        if len(study.summary) > _MOST_ROWS:
            results.append(f"The tables stop at {_MOST_ROWS:,} rows; summary.csv has all.")
        results.append(self.tables["results"].head(_MOST_ROWS))
        sections: dict[str, list[Block]] = {
            "Aims": [_aims(study), *shortfall_blocks(study)],
            "Data generation": [_data_source(study.manifest), _design_table(study.manifest)],
            "Methods": [_methods_table(study)],
            "Measures": [_MEASURES],
            "Results": results,
            "All measures": [self.tables["all-measures"].head(_MOST_ROWS)],
            "Failures": failure_blocks(study, _MOST_REASONS) or ["Every replication has a verdict from every method."],
            "Versions": _versions(study.manifest),
        }
        return [block for heading, blocks in sections.items() for block in (Heading(heading), *blocks)]


def _aims(study: StudyTables) -> Lead:
    manifest = study.manifest
    cells = count_of(len(manifest.cells), "cell")
    if manifest.grid_keys:
        cells += f", varying {in_words(manifest.grid_keys)}"
    fewest = study.summary["replications"].min()
    most = study.summary["replications"].max()
    replications = f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}"
    return Lead(
        f"To estimate the error rates and power of {in_words(study.methods)} in {cells}, "
        f"with {replications} replications each."
    )


def _data_source(manifest: Manifest) -> str:
    if manifest.revisions["generator"].startswith(CUSTOM_PREFIX):
        source = "A user's own function generated the data."
    else:
        formulas = {family.formula for family in map(_family, manifest.cells) if family}
        source = " ".join(sorted(formulas))
    return (
        f"{source} Each replication has its own random stream, and all methods see the same data. "
        "Keys that are not listed have their defaults."
    )


def _family(cell: StoredCell) -> ItemFamily | None:
    """None if it was added by a program other than this one."""
    keys = ("test.indicators", "test.ordered", "test.categories", "test.thresholds")
    return FAMILIES.get(family_name(*map(cell.value, keys)))


def _main_defaults(cell: StoredCell) -> dict[str, Any]:
    """What a reader needs to know, even where the scenario left it unsaid."""
    values = {key: cell.value(key) for key in _MAIN_KEYS}
    family = _family(cell)
    if family is None:
        return values
    values |= {key: cell.value(key) for key in _MAIN_FAMILY_KEYS if key in family.scenario_keys}
    if not cell.design.keys() & {"test.loadings", "test.discriminations"}:
        values["test.loadings"] = family.default_loadings
    if "test.thresholds" in family.scenario_keys and not cell.design.keys() & {"test.thresholds", "test.difficulties"}:
        values["test.thresholds"] = family.default_locations
    return values


def _design_table(manifest: Manifest) -> pd.DataFrame:
    given = flattened({key: value for key, value in manifest.scenario.items() if key not in ("grid", "title")})
    texts = {key: json.dumps(value) for key, value in (_main_defaults(manifest.cells[0]) | given).items()}
    for key in manifest.grid_keys:
        distinct = dict.fromkeys(json.dumps(cell.value(key)) for cell in manifest.cells)
        texts[key] = "varied: " + "; ".join(distinct)
    shortened = [text if len(text) < _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…" for text in texts.values()]
    return pd.DataFrame({"key": list(texts), "value": shortened})


def _methods_table(study: StudyTables) -> pd.DataFrame:
    revisions = [study.manifest.revisions[name] for name in study.methods]
    purposes = list(map(_purpose, study.methods, revisions))
    return pd.DataFrame({"method": study.methods, "what it does": purposes, "revision": revisions})


def _purpose(method: str, revision: str) -> str:
    if revision.startswith(CUSTOM_PREFIX):
        return "a user's own function"
    try:
        return purpose(method)
    except (KeyError, InputError):
        return "a method that this release of simmi does not have"


def _versions(manifest: Manifest) -> list[Block]:
    environments = [environment["versions"] | environment["machine"] for environment in manifest.environments]
    note = f"Store format {manifest.format}; generator revision {manifest.revisions['generator']}."
    return [note, pd.DataFrame(environments)]
