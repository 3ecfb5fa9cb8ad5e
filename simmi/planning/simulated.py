"""Power and FDR by simulation, with the same generator and methods as `simmi run`."""

import math
from collections import defaultdict

import numpy as np

from simmi.planning.design import MEASURES, Design
from simmi.planning.large_sample import Rates
from simmi.simulation.outcomes.metrics import Tally
from simmi.simulation.running.cost import pieces
from simmi.simulation.running.replicate import Task, replicate
from simmi.simulation.running.workers import Map
from simmi.simulation.scenarios.scenario import Cell

_SECONDS_A_PIECE = 0.05  # short, so that even a few hundred replications are shared among the workers


class Simulator:
    """Asking again for the same cell adds replications to those that it has."""

    def __init__(self, design: Design, each: Map) -> None:
        self.design = design
        self.each = each
        self.tallies: dict[str, Tally] = defaultdict(Tally)  # by the cell's id

    def rates(self, cell: Cell, replications: int) -> Rates:
        tally = self.tallies[cell.id]
        if replications > tally.replications:
            task = Task(cell, cell.methods, np.arange(tally.replications + 1, replications + 1))
            for records in self.each(replicate, pieces(task, seconds=_SECONDS_A_PIECE)):
                tally.add(records)
        summary = tally.row()
        power = MEASURES[self.design.measure]
        fdr = "fdr"
        if math.isnan(summary[power]):  # the method decides on whole items
            power = f"item_{power}"
            fdr = "item_fdr"
        return Rates(
            power=summary[power],
            power_mcse=summary[f"{power}_mcse"],
            fdr=summary[fdr],
            fdr_mcse=summary[f"{fdr}_mcse"],
            replications=tally.replications,
            failed=int(summary["failed"]),
        )
