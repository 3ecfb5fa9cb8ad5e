"""The page's curves: of each item that matters, and of the whole test.

No name is drawn into a picture, since Matplotlib's font lacks many scripts. The page gives each title and key.
"""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simmi.analysis.findings import Findings
from simmi.analysis.observed import Observed
from simmi.data.responses import CONTINUOUS
from simmi.report.analysis.words import by_importance, differences, has_many_groups
from simmi.report.common.document import Block, Gallery, Image, KeyEntry, Note
from simmi.report.common.figures import COLOURS, GUIDE, Style, line_style, rendered, tidy
from simmi.report.common.wording import count_of, sentences

_MOST_PANELS = 24
_MOST_NEGLIGIBLE_PANELS = 3  # shown if no item matters
_MOST_GROUPS_PICKED = 4
_PANEL_SIZE = (3.4, 2.6)  # inches
_PALE = "#888888"
_MARKERS = {"o": "●", "s": "■", "D": "◆", "^": "▲", "v": "▼"}  # each with the character that stands for it
_NODES_BETWEEN_MEANS = 4
_FEWEST_PEOPLE = 2.0  # at a node, for its mean to be drawn; each is spread over many nodes, so it rests on many more
_TAIL = 0.005  # the share of a group that may lie beyond each end of the axis


class _Series(NamedTuple):
    """Groups that are drawn as one."""

    name: str
    groups: list[int]
    colour: str
    look: int  # the number of its marker and dashes

    @property
    def marker(self) -> str:
        return list(_MARKERS)[self.look]

    @property
    def line(self) -> Style:
        return line_style(self.look, markers=False) | {"color": self.colour}

    @property
    def thin_line(self) -> Style:
        return self.line | {"linewidth": 0.7}

    @property
    def key(self) -> KeyEntry:
        return KeyEntry(self.colour, _MARKERS[self.marker], self.name)


def item_panels(findings: Findings) -> list[Block]:
    flagged = by_importance(findings)
    mattering = flagged.loc[flagged["size"] != "negligible", "item"].tolist()
    items = mattering or flagged["item"].tolist()[:_MOST_NEGLIGIBLE_PANELS] or findings.flagged_items
    explanation = sentences(
        "" if mattering or flagged.empty else "No item's bias is moderate or large; these come nearest.",
        "Lines are the expected score at each level of the trait, and points are the observed means. "
        "A fair item has one line for all groups. The strip below shows where each group's people are.",
        f"These are the largest {_MOST_PANELS} of {len(items)}." if len(items) > _MOST_PANELS else "",
    )
    return [Note(explanation), Gallery([_item_panel(findings, item) for item in items[:_MOST_PANELS]])]


def _item_panel(findings: Findings, name: str) -> Image:
    observed = findings.observed
    assert observed
    data = findings.reading.responses
    item = data.items.index(name)
    factor = observed.factor_of[item]
    traits = observed.traits[factor]
    pairs = differences(findings)
    pairs = pairs[pairs["item"] == name] if len(pairs) else pairs
    differing = [data.groups.index(group) for group in pairs.get("group", [])]
    drawn = _series(findings, differing, others=[group for group in range(len(data.groups)) if group not in differing])

    figure, ax, strip = _with_strip("expected score")
    for series in drawn:
        ax.plot(traits, np.median(observed.expected[series.groups, item], axis=0), **series.line)
        has_enough = observed.answered[series.groups, item].sum(axis=0) >= _FEWEST_PEOPLE
        nodes = np.flatnonzero(has_enough & (np.arange(len(traits)) % _NODES_BETWEEN_MEANS == 0))
        means = observed.means(item, series.groups)
        ax.plot(traits[nodes], means[nodes], series.marker, color=series.colour, markersize=3.5)
    _draw_people(observed, factor, drawn, strip)
    if data.categories[item] != CONTINUOUS:
        highest = data.categories[item] - 1
        ax.set_ylim(-0.03 * highest, 1.03 * highest)

    n_hidden = len(differing) - _MOST_GROUPS_PICKED
    caption = sentences(
        f"The bias is {pairs['size'].iloc[0]}{' at its worst' if len(pairs) > 1 else ''}." if len(pairs) else "",
        f"It differs in {count_of(n_hidden, 'more group')}, not drawn." if n_hidden > 0 else "",
        f"The trait is {findings.factors[factor]}." if len(findings.factors) > 1 else "",
        "It is keyed in reverse, so the lower line is favoured." if name in findings.reversed_items else "",
    )
    return Image(rendered(figure), caption, figure.get_figwidth(), name, tuple(series.key for series in drawn))


def _series(findings: Findings, picked: list[int], others: list[int]) -> list[_Series]:
    """Both of two groups; or the first few that are picked, and the others as one."""
    names = findings.reading.responses.groups
    if not has_many_groups(findings):
        return [_Series(name, [group], COLOURS[group], group) for group, name in enumerate(names)]
    drawn = [_Series("the other groups", others, _PALE, 0)] if others else []
    for index, group in enumerate(picked[:_MOST_GROUPS_PICKED], 1):
        drawn.append(_Series(names[group], [group], COLOURS[index - 1], index))
    return drawn


def _with_strip(label: str) -> tuple[Figure, Axes, Axes]:
    """Fixed margins, since a layout engine would take most of the page's time."""
    figure = Figure(figsize=_PANEL_SIZE)
    margins = {"left": 0.17, "right": 0.98, "top": 0.97, "bottom": 0.17, "hspace": 0.08}
    ax, strip = map(tidy, figure.subplots(2, sharex=True, height_ratios=[5, 1], gridspec_kw=margins))
    ax.set_ylabel(label, fontsize=8)
    strip.set_ylabel("people", fontsize=8)
    strip.set_xlabel("trait, in SDs of the reference group", fontsize=8)
    strip.set_yticks([])
    return figure, ax, strip


def _draw_people(observed: Observed, factor: int, drawn: list[_Series], strip: Axes) -> None:
    """It also limits the axis to where they are."""
    traits = observed.traits[factor]
    ends = []
    for series in drawn:
        people = observed.people[series.groups, factor].sum(axis=0)
        shares = people / people.sum()
        strip.fill_between(traits, shares, color=series.colour, alpha=0.2, linewidth=0)
        strip.plot(traits, shares, **series.thin_line)
        ends += np.interp([_TAIL, 1 - _TAIL], shares.cumsum(), traits).tolist()
    strip.set_xlim(min(ends), max(ends))
    strip.set_ylim(bottom=0)


def test_panels(findings: Findings) -> list[Block]:
    images = [image for factor in range(len(findings.factors)) for image in _test_panels(findings, factor)]
    explanation = "The expected total score at each level of the trait."
    if findings.flagged_items:
        explanation += " Biases in opposite directions cancel in the total; the second picture shows what is left."
    return [Note(explanation), Gallery(images)]


def _test_panels(findings: Findings, factor: int) -> list[Image]:
    observed = findings.observed
    assert observed
    data = findings.reading.responses
    traits = observed.traits[factor]
    totals = observed.totals(factor, np.isin(data.items, findings.reversed_items), data.categories)
    many = has_many_groups(findings)
    gaps = totals - (np.median(totals, axis=0) if many else totals[0])
    sizes = (np.abs(gaps) * observed.people[:, factor]).sum(axis=1) / data.sizes
    farthest = [group for group in np.argsort(-sizes).tolist() if sizes[group] > 0]
    drawn = _series(
        findings, farthest, [group for group in range(len(totals)) if group not in farthest[:_MOST_GROUPS_PICKED]]
    )

    views = {"Total score": (totals, "expected total score")}
    if farthest:
        views[f"Difference from the {'median' if many else 'reference'} group"] = (
            gaps,
            "points due to bias",
        )
    images = []
    for title, (heights, label) in views.items():
        figure, ax, strip = _with_strip(label)
        for series in drawn:
            is_crowd = len(series.groups) > 1
            ax.plot(traits, heights[series.groups].T, **(series.thin_line if is_crowd else series.line))
        if heights is gaps:
            ax.axhline(0.0, **GUIDE)
        _draw_people(observed, factor, drawn, strip)
        named = f"{findings.factors[factor]}: {title.lower()[0]}{title[1:]}" if len(findings.factors) > 1 else title
        images.append(Image(rendered(figure), "", figure.get_figwidth(), named, tuple(one.key for one in drawn)))
    return images
