"""A study's full report: a page, with its figures and tables as files beside it."""

from collections.abc import Callable

from simmi.collector import collecting_afterwards
from simmi.report.common.document import Block, Heading, Image, Note, to_html
from simmi.report.common.figures import rendered
from simmi.report.common.tables import as_csv
from simmi.report.common.wording import in_words
from simmi.report.study import design
from simmi.report.study.further import further_for
from simmi.report.study.gallery import Exhibit, exhibits, file_stem
from simmi.report.study.measures import is_of_recovery
from simmi.report.study.summary import failure_blocks, long_table, shortfall_blocks
from simmi.report.study.view import View
from simmi.report.study.wide import TABLE_SUFFIXES, NumberStyle, WideTable, wide_table
from simmi.simulation.outcomes.diagnostics import diagnose
from simmi.simulation.storage.store import Store

PAGE = "report.html"
_ENLARGEMENT = 1.4  # of a figure on the page, since its lettering is sized for print
# What the page shows; the files have all.
_MOST_ROWS = 1000
_MOST_REASONS = 50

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
_WITHOUT_ESTIMATES = (
    "This study ran without analysis.estimates = true. So item parameters are not scored, and a mean has a coverage "
    "only for a method that works out its interval anyway."
)


class Subheading(Heading):
    """page.html knows it by this name."""


class Report:
    """Its files can be named before any figure is drawn."""

    def __init__(self, view: View, store: Store, style: NumberStyle) -> None:
        self.view = view
        self.study = view.study
        self.exhibits = list(exhibits(view, diagnose(store)))
        self.further = further_for(view, store, style)
        self.images: dict[Exhibit, Image] = {}

        grid_keys = self.study.manifest.grid_keys
        all_measures = [column for column in self.study.measures if view.has(column)]
        long = {
            "results": long_table(view.rows, grid_keys, view.measures).assign(effect_size=view.rows["effect_size"]),
            "all-measures": long_table(view.rows, grid_keys, all_measures),
            "failures": self.study.failures,
        }
        wide = {file_stem(view, column): wide_table(view, [column], style) for column in view.measures}
        of_recovery = [column for column in all_measures if is_of_recovery(column)]
        if of_recovery:
            wide["recovery"] = wide_table(view, of_recovery, style)
        self.tables = {name: WideTable(table, table) for name, table in long.items()}
        self.tables |= {f"{name}-by-method": table for name, table in (wide | self.further.wide).items()}

    def file_names(self) -> list[str]:
        tables = [f"tables/{name}{suffix}" for name in self.tables for suffix in TABLE_SUFFIXES]
        tables += [f"tables/{name}.csv" for name in self.further.long]
        figures = [f"figures/{exhibit.name}.{suffix}" for exhibit in self.exhibits for suffix in ("png", "pdf")]
        return [PAGE, *tables, *figures]

    def files(self) -> dict[str, bytes]:
        files = {f"tables/{name}.csv": as_csv(table) for name, table in self.further.long.items()}
        for name, table in self.tables.items():
            for suffix in TABLE_SUFFIXES:
                files[f"tables/{name}{suffix}"] = table.file_content(suffix)
        for exhibit in self.exhibits:
            with collecting_afterwards():
                files |= self._figure_files(exhibit)
        files[PAGE] = to_html(self._blocks(), self.study.manifest.title or "A simmi study").encode()
        return files

    def _figure_files(self, exhibit: Exhibit) -> dict[str, bytes]:
        """It also keeps the image for the page."""
        figure = exhibit.draw()
        png = rendered(figure, dpi=exhibit.dpi)
        self.images[exhibit] = Image(png, exhibit.caption, _ENLARGEMENT * figure.get_figwidth())
        return {f"figures/{exhibit.name}.png": png, f"figures/{exhibit.name}.pdf": rendered(figure, "pdf")}

    def _blocks(self) -> list[Block]:
        study = self.study
        sections: dict[str, list[Block]] = {
            "Aims": [design.aims(study), *shortfall_blocks(study), *self._what_is_shown()],
            "Data generation": [design.data_source(study.manifest), design.design_table(study.manifest)],
            "Methods": [design.methods_table(study)],
            "Measures": [_MEASURES],
            "Results": self._results(),
            "Comparing the methods": self._comparisons(),
            "Items and groups": self._items_and_groups(),
            "Estimates": self._estimates(),
            "All measures": self._table("all-measures"),
            "Failures": failure_blocks(study, _MOST_REASONS) or ["Every replication has a verdict from every method."],
            "Versions": design.versions(study.manifest),
        }
        return [block for heading, blocks in sections.items() if blocks for block in (Heading(heading), *blocks)]

    def _what_is_shown(self) -> list[Block]:
        view = self.view
        if len(view.rows) == len(self.study.summary):
            return []
        text = f"The results here are for {in_words(view.methods)}, in {len(view.cells):,} of the cells"
        settings = view.settings(view.fixed, view.cells[view.fixed].iloc[0].tolist())
        return [f"{text} ({'; '.join(settings)})." if settings else f"{text}."]

    def _results(self) -> list[Block]:
        blocks: list[Block] = []
        for column in self.view.measures:
            first_figure, *overviews = [image for exhibit, image in self.images.items() if exhibit.measure == column]
            table = self._table(f"{file_stem(self.view, column)}-by-method")
            blocks += [Subheading(self.view.measure_name(column)), first_figure, *table, *overviews]
        return blocks

    def _comparisons(self) -> list[Block]:
        differences = (
            f"Each method less {self.view.method_name(self.further.baseline)}, replication by replication. The methods "
            "see the same data, so judge a difference by its own Monte Carlo error, and not by those of the two rates."
        )
        matched = (
            "A liberal method gains power unfairly. Here each method flags by the cut-off that, among the cell's "
            "clean entries, gives the nominal level as its false positive rate. A method that gives only flags has "
            "no cut-off to move."
        )
        return [
            *self._section("Paired differences", differences, "differences"),
            *self._section(self.view.measure_name(self.further.matched_measure), matched, "matched-power"),
            *self._figures(lambda exhibit: exhibit.name == "null-qq"),
        ]

    def _items_and_groups(self) -> list[Block]:
        by_group = "The share of each group's clean items that are flagged in it, and of its biased items."
        return [
            *self._figures(lambda exhibit: exhibit.name == "items"),
            *self._pointer("rates-by-item", "each item's rates, in every cell"),
            *self._section("Rates by group", by_group, "rates-by-group"),
        ]

    def _estimates(self) -> list[Block]:
        measures = self.view.measures
        return [
            *self._figures(lambda exhibit: exhibit.measure is not None and exhibit.measure not in measures),
            *self._table("recovery-by-method"),
            *([_WITHOUT_ESTIMATES] if self.view.has("latent_mean_bias") and not self.study.keeps_estimates else []),
            *self._pointer("parameter-recovery", "the bias, RMSE and coverage of each parameter in each group"),
            *self._section("Each group's latent mean", "Its bias, RMSE and coverage.", "group-means"),
        ]

    def _figures(self, is_wanted: Callable[[Exhibit], bool]) -> list[Image]:
        return [image for exhibit, image in self.images.items() if is_wanted(exhibit)]

    def _table(self, name: str) -> list[Block]:
        if name not in self.tables:
            return []
        table = self.tables[name].readable
        part = f"The first {_MOST_ROWS:,} of {len(table):,} rows of " if len(table) > _MOST_ROWS else ""
        return [table.head(_MOST_ROWS), Note(f"{part}tables/{name}.csv, .md and .tex")]

    def _section(self, heading: str, text: str, name: str) -> list[Block]:
        table = self._table(f"{name}-by-method")
        return [Subheading(heading), text, *table] if table else []

    def _pointer(self, name: str, content: str) -> list[Block]:
        """To a table that is too long for a page."""
        return [f"tables/{name}.csv has {content}."] if name in self.further.long else []
