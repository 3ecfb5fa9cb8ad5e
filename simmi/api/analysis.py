"""`simmi.analyze`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simmi.analysis.examine import examine
from simmi.analysis.findings import Findings
from simmi.api.shown import Shown, check_level
from simmi.data.reader import as_list, expand_names, naming, read_responses
from simmi.data.tables import Source, normal_name
from simmi.errors import InputError, listing, suggestion
from simmi.files import FilePath, output_path
from simmi.methods.catalogue import method_named
from simmi.models.core import specification
from simmi.report.analysis import summary as shown
from simmi.report.analysis.words import methods_paragraph, verdict
from simmi.report.common.document import Block, to_html

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Names = str | Sequence[str] | None


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Findings, Shown):
    """What `analyze` found. `tests` is the paper's Table 1; docs/analysing.md describes the rest."""

    def _blocks(self) -> list[Block]:
        return shown.summary(self)

    @property
    def verdict(self) -> str:
        return verdict(self)

    @property
    def methods_paragraph(self) -> str:
        return methods_paragraph(self)

    def report(self, path: FilePath) -> Path:
        """Write the self-contained HTML report."""
        target = output_path(path, (".html", ".htm"))
        target.write_text(to_html(shown.full_report(self), "Measurement invariance and DIF"), encoding="utf-8")
        return target

    def plot_item(self, item: str, ax: "Axes | None" = None) -> "Axes":
        """The item's curve in each group."""
        from simmi.report.analysis import plots as analysis_plots
        from simmi.report.common import figures

        return analysis_plots.item_curve(self, item, figures.axes_or_new(ax))

    def plot_p_values(self, ax: "Axes | None" = None) -> "Axes":
        """The scan's sorted p-values against the step-up lines."""
        from simmi.report.analysis import plots as analysis_plots
        from simmi.report.common import figures

        return analysis_plots.step_up(self, figures.axes_or_new(ax))


def analyze(
    data: Source,
    *,
    group: str,
    items: Names = None,
    reference: Any = None,
    model: str = "2pl",
    link: str = "logit",
    factor: Mapping[str, Sequence[str]] | Names = None,
    method: str | None = None,
    anchors: Names = None,
    level: float = 0.05,
    missing: Any = None,
    names: Names = None,
    report: FilePath | None = None,
) -> Analysis:
    """Test one data set for DIF: M0, every single release, a verdict, and whether it matters.

    data: a DataFrame or a file, with a row for each person.
    group: the column of group labels. `reference` is the first in sorted order unless given.
    items: by default every binary column, or for `model="linear"` every numeric one.
    model, link: "2pl", "1pl" or "linear"; "logit" or "probit".
    factor: {"verbal": ["v1", "v2"], ...}, or "verbal=v1,v2" texts. The default is one factor.
    method: "stepwise" by default, or "anchored" if there are `anchors`; see docs/methods.md.
    missing: codes for a missing answer, such as -99.
    names: the column names of a file that has no header.
    report: an HTML file to write.
    """
    check_level(level)
    if report is not None:
        output_path(report, (".html", ".htm"))
    model, link, factors = model.lower(), link.lower(), _factors(factor)
    specification.check(specification.Specification(3, model, link), 2)
    if factors and items is None:
        items = list({normal_name(name): name for own in factors.values() for name in expand_names(own)}.values())
    reading = read_responses(
        data, group=group, items=items, reference=reference, missing=missing, names=names, continuous=model == "linear"
    )
    with naming(data):
        known = reading.responses.items
        structure = tuple(item_numbers(own, known, f"factor {name}") for name, own in factors.items())
        if factors and (loose := [name for j, name in enumerate(known) if all(j not in own for own in structure)]):
            raise InputError(f"{listing(loose)} must be on a factor too, or be left out of --items")
        spec = specification.Specification(len(known), model, link, structure if len(structure) > 1 else ())
        specification.check(spec, len(reading.responses.groups))
        clean = item_numbers(anchors, known, "--anchors")
        chosen = method_named(method or ("anchored" if clean else "stepwise"), spec, level, clean)
        if clean and chosen.base != "anchored":
            raise InputError(f"--anchors is for --method anchored; {chosen.name} would ignore them")
        analysis = Analysis(**vars(examine(reading, spec, tuple(factors) or ("trait",), chosen)))
    if report is not None:
        analysis.report(report)
    return analysis


def _factors(given: Mapping[str, Sequence[str]] | Names) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    factors: dict[str, Any] = {}
    for text in as_list(given):
        name, _, members = (part.strip() for part in text.partition("="))
        if not name or not members or name in factors:
            raise InputError(f"--factor takes NAME=A,B,C with a different name each time, not '{text}'")
        factors[name] = members
    return factors


def item_numbers(typed: Names, items: tuple[str, ...], role: str) -> tuple[int, ...]:
    numbers = {normal_name(item): j for j, item in enumerate(items)}
    found = []
    for name in expand_names(typed, items):
        if normal_name(name) not in numbers:
            raise InputError(f"{role}: '{name}' is not one of the items. {suggestion(name, items)}")
        found.append(items.index(name) if name in items else numbers[normal_name(name)])
    return tuple(dict.fromkeys(found))
