"""Power and FDR by simulation, with the same generator and methods as `simmi run`."""

import math
from collections import defaultdict

import numpy as np

from simmi.planning.design import MEASURES, Design
from simmi.planning.large_sample import Rates
from simmi.simulation.outcomes.metrics import Tally
from simmi.simulation.running.plan import pieces
from simmi.simulation.running.replicate import Task, replicate
from simmi.simulation.running.workers import Map
from simmi.simulation.scenarios.scenario import Cell


class Simulator:
    """Asking again for the same cell adds replications to those that it has."""

    def __init__(self, design: Design, each: Map) -> None:
        self.design, self.each = design, each
        self.tallies: dict[str, Tally] = defaultdict(Tally)

    def rates(self, cell: Cell, replications: int) -> Rates:
        tally = self.tallies[cell.id]
        if replications > tally.replications:
            task = Task(cell, cell.methods, np.arange(tally.replications + 1, replications + 1))
            for records in self.each(replicate, pieces(task, seconds=0.05)):
                tally.add(records)
        row, power = tally.row(), MEASURES[self.design.measure]
        level = "item_" if math.isnan(row[power]) else ""
        estimates = (row[level + name + suffix] for name in (power, "fdr") for suffix in ("", "_mcse"))
        return Rates._make([*estimates, tally.replications, row["failed"]])
