"""Explanations that the data can hardly tell apart: each takes other items to be the clean ones."""

from collections import defaultdict

import numpy as np
import pandas as pd

from simmi.kernels.weighing.family import Posterior
from simmi.methods.stepwise.weighing import Weighing

_LEAST_CHANCE = 0.1  # of a rival that is worth naming
_MOST_RIVALS = 5
_LIKELY = 0.5

Explanation = frozenset[int]  # the members of one family that it takes to be biased


def rivals(weighing: Weighing, names: list[str], flagged: np.ndarray) -> pd.DataFrame:
    """The likeliest set of biased parameters, then its rivals. `names` and `flagged` are by the scan's hypotheses.

    The rivals are those of the one group and family that is most in doubt, of those whose doubt bears on the verdict.
    """
    hypotheses = weighing.swept.arrangement.hypotheses
    flags = set(np.flatnonzero(flagged).tolist())
    rows = [(set(np.flatnonzero(weighing.evidence > _LIKELY).tolist()), np.nan)]
    in_doubt = None
    closest = _LEAST_CHANCE
    for group, posterior in weighing.swept.groups.items():
        for family, weighed in posterior.families.items():
            ranked = _explanations(weighed)
            if len(ranked) < 2 or ranked[1][1] < closest:
                continue
            is_biased = (weighing.group_evidence > _LIKELY) & (weighing.place_evidence > _LIKELY)
            is_biased[group][family.at] = False
            elsewhere = set(hypotheses[is_biased.any(axis=0)].tolist())
            explained = [
                (elsewhere | set(hypotheses[family.at][list(members)].tolist()), chance)
                for members, chance in ranked[: 1 + _MOST_RIVALS]
                if chance >= _LEAST_CHANCE
            ]
            disputed = explained[0][0] ^ explained[1][0]
            if disputed & flags or (disputed and not flags):
                rows = explained
                in_doubt = weighing.model.data.groups[group]
                closest = ranked[1][1]
    return pd.DataFrame(
        {"freed": [names[member] for member in sorted(freed)], "probability": chance, "group": in_doubt}
        for freed, chance in rows
    )


def _explanations(weighed: Posterior) -> list[tuple[Explanation, float]]:
    """Each link has its set of members that are probably biased. Sets that mostly agree count as one."""
    if len(weighed.evidence) == 2:  # see `group.weigh_group`
        return [(frozenset([member]), weighed.evidence.mean()) for member in range(2)]
    chances: dict[Explanation, float] = defaultdict(float)
    for mass, biased_masses in zip(weighed.chances.sum(axis=0), weighed.biased_chances.T):
        chances[frozenset(np.flatnonzero(biased_masses > mass / 2).tolist())] += mass
    chances.pop(frozenset(), None)  # that nothing is biased is a doubt of another kind
    merged: dict[Explanation, float] = {}
    for members in sorted(chances, key=lambda members: -chances[members]):
        alike = (earlier for earlier in merged if 2 * len(members & earlier) >= min(len(members), len(earlier)))
        leader = next(alike, members)
        merged[leader] = merged.get(leader, 0.0) + chances[members]
    return sorted(merged.items(), key=lambda entry: -entry[1])
