"""Columns that have the look of items, and may be facts about the person instead.

A covariate that differs between the groups would be reported as a biased item. The evidence is a column's name,
and how it goes with the other columns within groups. A column named like the rest (y3 among y1 to y9) is an
item, however weak.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from simmi.data.names import main_shape, name_shape
from simmi.data.responses import CONTINUOUS, Responses
from simmi.data.roles import Roles, is_answer
from simmi.data.tables import normal_name
from simmi.errors import InputError, listing, option

_NAME_OF_COVARIATE = re.compile(
    r"(is[\W_]?)?(sex|gender|male|female|age|race|ethnicity|minority|treat(ment|ed)?|condition|passed|group"
    r"|cohort|wave|year|school|cluster|booklet|weight|\w*wgt|wt|w_\w*wt)"
)
# These could also name a right-or-wrong item or a predictor, so they count only beside another sign.
_NAME_OF_BACKGROUND = re.compile(
    r"(.*[\W_])?(sex|gender|age|educ(ation)?|edu|grade|income|ses|marital|race|ethnic(ity)?|region|country|booklet)"
    r"([\W_]?(group|grp|band|cat|category|level|status|years|code|no|number))?"
    r"|itsex|itlang|cnt|language|married|employed|employment|religion|occupation|siblings|children|class|form|version"
    r"|site|stratum|semester|month|consent|finished|progress|status|total|sum|score|(total|sum|raw)[\W_]?score"
    r"|geschlecht|alter|bildung|sexe|sexo|edad"
)
_CRITERION = "y"  # stands beside z1, z2, ... in generated data

_MOST_NAMES_IN_CURE = 3  # so that the message stays short

_MOST_PEOPLE = 20_000  # enough to know a correlation to 0.01
_RELATED_Z = 2.5  # an unrelated column passes this about once in a hundred
_RELATED_PAIR_Z = 3.5  # higher, since a column has many pairs
_NEGLIGIBLE = 0.05  # a correlation below this is none, however large the sample
_CLEARLY_LOWER_Z = 3.0  # how far below the typical item a column must be, if its name gives no hint
_SHARE_OF_TYPICAL = 0.5  # of the typical item's correlation, which a column with an odd name must reach


@dataclass(frozen=True, eq=False)
class _Relations:
    """Sizes of correlations within groups. Under independence, each has a standard error of 1 / sqrt(n)."""

    with_rest: np.ndarray  # of each column with the sum of the others
    standard_error: np.ndarray
    has_partner: np.ndarray  # whether it clearly goes with some one column, as on a second factor

    def is_unrelated(self, item: int) -> bool:
        return bool(self.with_rest[item] < max(_RELATED_Z * self.standard_error[item], _NEGLIGIBLE))


def is_named_as_background(name: str) -> bool:
    """Whether a name is one that files give to a fact about the person."""
    name = normal_name(name)
    return bool(_NAME_OF_COVARIATE.fullmatch(name) or _NAME_OF_BACKGROUND.fullmatch(name))


def refuse_covariates(data: Responses, roles: Roles) -> None:
    """Ask about the columns that were taken for items, and may not be."""
    shape = main_shape(data.items)
    unvouched = []  # neither the user nor its name says that it is an item; a constant one can do no harm
    for item, name in enumerate(data.items):
        is_criterion = (item == 0 and roles.criterion is not None) or name == _CRITERION
        if not is_criterion and name_shape(name) != shape and _varies(data.scores[item]):
            unvouched.append(item)
    if not unvouched:
        return

    by_name = [item for item in unvouched if _is_named_as_no_item(item, data)]
    _ask(data, roles, by_name, "the name suggests a covariate")
    if not _is_categorical(data):
        is_two_valued = [len(np.unique(scores[~np.isnan(scores)])) == 2 for scores in data.scores]
        if np.mean(is_two_valued) < 0.5:
            two_valued = [item for item in unvouched if is_two_valued[item]]
            _ask(data, roles, two_valued, "just two values among continuous scores suggest a covariate")
    if len(data.items) > 2:
        unrelated = _unrelated(data, unvouched, shape)
        _ask(data, roles, unrelated, "little or no relation to the other columns suggests a covariate")


def _ask(data: Responses, roles: Roles, items: list[int], evidence: str) -> None:
    if not items:
        return
    names = [data.items[item] for item in items]
    columns = "column" if len(names) == 1 else "columns"
    cure = option("exclude", *names) if len(names) <= _MOST_NAMES_IN_CURE else option("exclude")
    raise InputError(
        f"{columns} {listing(map(repr, names), most=8)}: {evidence}. If so, give {cure}; if not, name the columns "
        f"to use with {roles.items_option}."
    )


def _is_named_as_no_item(item: int, data: Responses) -> bool:
    """Whether it is a usual covariate's name, or that of a fact about an item, as q1_seen is beside q1."""
    name = normal_name(data.items[item])
    if data.categories[item] > 2 and is_named_as_background(name):
        return True
    stem = re.fullmatch(r"(.*\d)[\W_]+[a-z]{2,}\W*", name)
    return bool(_NAME_OF_COVARIATE.fullmatch(name) or (stem and stem[1] in map(normal_name, data.items)))


def _is_categorical(data: Responses) -> bool:
    return CONTINUOUS not in data.categories


def _varies(scores: np.ndarray) -> bool:
    given = scores[is_answer(scores)]
    return bool(given.size and given.min() < given.max())


def _unrelated(data: Responses, unvouched: list[int], shape: str | None) -> list[int]:
    """Of the columns that their names do not vouch for, those that go too little with the rest."""
    relations = _relations(data)
    shapes = Counter(map(name_shape, data.items))
    all_items = np.arange(len(data.items))
    in_series = all_items[[name_shape(name) == shape for name in data.items]]
    most_are_a_series = len(in_series) > len(all_items) / 2
    unrelated = []
    for item in unvouched:
        correlation = relations.with_rest[item]
        yardstick = in_series if len(in_series) else np.delete(all_items, item)
        typical = np.median(relations.with_rest[yardstick])
        if most_are_a_series and shapes[name_shape(data.items[item])] == 1:
            # Its name is the odd one out, so it must show that it is an item.
            doubtful = relations.is_unrelated(item) or correlation < _SHARE_OF_TYPICAL * typical
        else:
            # Its name says nothing, so the data must show that it is none.
            clearly_lower = typical - correlation > _CLEARLY_LOWER_Z * relations.standard_error[item]
            doubtful = relations.is_unrelated(item) and clearly_lower and not relations.has_partner[item]
        if doubtful:
            unrelated.append(item)
    return unrelated


def _relations(data: Responses) -> _Relations:
    deviations, answered = _deviations(data)
    squares = deviations**2 @ answered.T  # (i, j): column i's sum of squares over those who answered j
    pairwise = _ratio(deviations @ deviations.T, np.sqrt(squares * squares.T))
    np.fill_diagonal(pairwise, 0)
    pair_z = np.abs(pairwise) * np.sqrt(answered @ answered.T)
    has_partner = ((pair_z > _RELATED_PAIR_Z) & (np.abs(pairwise) > _NEGLIGIBLE)).any(axis=1)

    # The first principal component's signs turn reverse-keyed items round, so that the sum does not cancel.
    signs = np.sign(np.linalg.eigh(pairwise).eigenvectors[:, -1])
    n_answers = answered.sum(axis=1)
    spread = np.sqrt(_ratio(squares.diagonal(), n_answers))
    standardised = deviations * _ratio(signs, spread)[:, None]
    rest = (standardised.sum(axis=0) - standardised) * answered
    products = (standardised * rest).sum(axis=1)
    with_rest = _ratio(products, np.sqrt((standardised**2).sum(axis=1) * (rest**2).sum(axis=1)))
    return _Relations(np.abs(with_rest), 1 / np.sqrt(np.maximum(n_answers, 1)), has_partner)


def _deviations(data: Responses) -> tuple[np.ndarray, np.ndarray]:
    """Scores less their group's mean, 0 where missing; and 1 where answered. Both are (items, a sample of people)."""
    n_people = data.scores.shape[1]
    people = np.sort(np.random.default_rng(0).choice(n_people, min(n_people, _MOST_PEOPLE), replace=False))
    answered = is_answer(data.scores[:, people]).astype(float)
    scores = np.nan_to_num(data.scores[:, people].astype(float))
    group_of_person = np.searchsorted(data.bounds, people, side="right") - 1
    membership = np.eye(len(data.groups))[group_of_person]  # (people, groups)
    means = _ratio((scores * answered) @ membership, answered @ membership)
    return (scores - means[:, group_of_person]) * answered, answered


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)
