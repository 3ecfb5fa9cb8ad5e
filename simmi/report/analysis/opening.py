"""The first screen: the verdict, and a reply to each question that its reader has."""

from simmi.analysis.findings import Findings
from simmi.report.analysis.baseline import warning_of_bad_fit
from simmi.report.analysis.belief import belief
from simmi.report.analysis.consequences import decisions, gap
from simmi.report.analysis.which_items import which_items
from simmi.report.analysis.words import verdict
from simmi.report.common.document import Block, Lead


def opening(findings: Findings, with_checks: bool = False) -> list[Block]:
    """`with_checks` also consults item fit and local dependence, which take time to compute."""
    blocks: list[Block] = [Lead(verdict(findings))]
    if findings.failure:
        return blocks
    if warning := warning_of_bad_fit(findings):
        blocks.append(Lead(warning, is_warning=True))
    return [*blocks, *which_items(findings), *decisions(findings), belief(findings, with_checks), *gap(findings)]
