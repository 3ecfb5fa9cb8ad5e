"""A planned sample in words and a curve."""

from typing import TYPE_CHECKING, Any

import simmi
from simmi.planning.answer import Answer
from simmi.report.common.document import Block, Heading, Lead, count_of, in_words
from simmi.simulation.generating.population import biased_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {
    "parameter": "each biased parameter",
    "any": "at least one biased parameter",
    "all": "every biased parameter at once",
}


def _people(sizes: list[int]) -> str:
    if len(set(sizes)) == 1:
        return f"{sizes[0]:,} people in each of {len(sizes)} groups"
    return f"groups of {in_words([f'{n:,}' for n in sizes], 50)} people"


def _dif(sizes: dict[str, Any]) -> str:
    def shown(size: Any) -> str:
        return f"[{', '.join(map(shown, size))}]" if isinstance(size, list) else f"{size:.3g}"

    return in_words(
        [
            f"{name.replace('_', ' ')}{'' if 'ratio' in name else ' difference'} of {shown(size)}"
            for name, size in sizes.items()
        ]
    )


def _ceiling(answer: Answer) -> str:
    method, limit = answer.design.method.name, f"{answer.fdr_limit:g}"
    ceiling = {
        "inside": (
            f"The FDR of {method} grows with n, and is acceptable (at most {limit}) up "
            f"to {_people(answer.fdr_ceiling or [0])}. "
        ),
        "below": f"The FDR of {method} is above {limit} at any n. ",
        "above": f"The FDR of {method} stays acceptable (at most {limit}) at any n tried. ",
    }.get(answer.fdr_ceiling_status or "", "")
    if answer.fdr_acceptable:
        return ceiling.strip()
    if answer.fdr_ceiling_status:
        return f"{ceiling}No n gives both the power and an acceptable FDR; plan for stepwise instead."
    return f"At this size the FDR of {method} is above {limit}, so expect more false flags than the level promises."


def grant_paragraph(answer: Answer) -> str:
    settings, rates, method = answer.design.cell.settings, answer.rates, answer.design.method
    basis = (
        f"Monte Carlo simulation ({rates.replications:,} replications at the chosen design)"
        if answer.simulated
        else "large-sample theory"
    )
    kind = "continuous indicators" if settings.spec.model == "linear" else "binary items"
    planted = (
        f"a {_dif(answer.dif)} in {count_of(biased_count(settings), 'item')}"
        if answer.dif
        else "bias from a second dimension"
    )
    return (
        f"We planned the sample by {basis} in simmi {simmi.__version__}, for a test of "
        f"{settings.test.items} {kind} with {planted}. "
        f"With {_people(answer.n)}, the {method.name} procedure at level "
        f"{method.options.level:g} has a power of {rates.power:.2f} "
        f"to detect {_MEASURES[answer.design.measure]}, and a false discovery rate of {rates.fdr:.3f}."
    )


def summary(answer: Answer) -> list[Block]:
    rates, goal = answer.rates, f"{answer.target:.0%} power with {answer.design.method.name}"
    if answer.n_interval:
        lead = (
            f"For {goal}, you need {_people(answer.n)} (reference group: "
            f"{answer.n_interval[0]:,} to {answer.n_interval[1]:,})."
        )
    else:
        low, high = (_dif(end).rpartition(" of ")[2] for end in answer.dif_interval or ())
        low, high = (high, low) if low.startswith("-") else (low, high)
        lead = (
            f"With {_people(answer.n)}, the smallest DIF detected at {goal} is a {_dif(answer.dif)} ({low} to {high})."
        )
    if answer.at_minimum:
        lead += " Nothing smaller is tried, so less may do."
    facts = (
        f"There, power is {rates.power:.3f} (Monte Carlo error {rates.power_mcse:.3f}) and "
        f"the FDR is {rates.fdr:.3f} ({rates.fdr_mcse:.3f})."
    )
    if rates.failed:
        facts += (
            f" The fit failed in {rates.failed:,} of {rates.replications:,} replications, which these rates leave out."
        )
    if not answer.simulated:
        facts += " This is large-sample theory; simulate to confirm it."
    elif answer.large_sample_n:
        facts += f" Large-sample theory gave {_people(answer.large_sample_n)}."
    notes: list[Block] = [text] if (text := _ceiling(answer)) else []
    return [Lead(lead), facts, *notes, Heading("Curve"), answer.curve, Heading("For a grant"), grant_paragraph(answer)]


def power_curve(answer: Answer, ax: "Axes") -> "Axes":
    from simmi.report.common.figures import GUIDE, legend, line_style

    curve, x = answer.curve, answer.curve.iloc[:, 0]
    handles = [
        ax.errorbar(x, curve[name], 1.96 * curve[f"{name}_mcse"], **line_style(i))
        for i, name in enumerate(("power", "fdr"))
    ]
    for height in (answer.target, answer.fdr_limit):
        ax.axhline(height, **GUIDE)
    if answer.n_interval:
        ax.axvspan(*answer.n_interval, color="#dddddd", zorder=0)
    ax.set(
        xlabel="people in the reference group" if answer.n_interval else "DIF, as a multiple of the size given",
        ylim=(0, 1.02),
    )
    legend(ax, handles, ["power", "FDR"])
    return ax
