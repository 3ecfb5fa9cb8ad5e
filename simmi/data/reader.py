"""From a file or frame to validated responses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np

from simmi.data.items.candidates import parse_categories
from simmi.data.items.categorical import read_categorical
from simmi.data.items.continuous import check_spread, read_continuous
from simmi.data.items.covariates import refuse_covariates
from simmi.data.items.keyed import Key, key_file, read_keyed
from simmi.data.missing import Codes, Missing
from simmi.data.names import Names, as_list, expand_names
from simmi.data.reading import Reading
from simmi.data.responses import CONTINUOUS, MOST_ANSWERS, MOST_ITEMS, Responses
from simmi.data.roles import (
    ColumnOrValues,
    Facts,
    ItemColumns,
    Roles,
    assign_roles,
    is_name,
    positions_for,
    unexplained,
    with_vectors,
)
from simmi.data.rows.clusters import read_clusters
from simmi.data.rows.edges import without_edge_rows
from simmi.data.rows.frequencies import read_frequencies, refuse_named_counts, refuse_pattern_table
from simmi.data.rows.groups import NO_GROUP, SMALLEST_GROUP, Groups, read_groups
from simmi.data.rows.long import long_columns, widened
from simmi.data.rows.weights import likely_weights, read_weights, refuse_lopsided, scaled_within_groups
from simmi.data.sources import Source, naming, path_of, read_table
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option

FEWEST_ITEMS = 3  # that identify a factor


class ReadingOptions(TypedDict, total=False):
    """The keywords of `read_responses`, besides `group`, that the public functions pass on."""

    items: Names | None
    exclude: Names | None
    reference: object
    missing: Codes | None
    names: Names | None
    frequency: ColumnOrValues | None
    sheet: str | int | None
    long: Names | None
    categories: Names | None
    key: Key | None
    weights: ColumnOrValues | None
    cluster: Names | ColumnOrValues | None
    clusters_cross: bool | None


def read_responses(
    source: Source,
    *,
    group: ColumnOrValues,
    items: Names | None = None,
    item_sets: Sequence[Names] = (),
    exclude: Names | None = None,
    reference: object = None,
    missing: Codes | None = None,
    names: Names | None = None,
    frequency: ColumnOrValues | None = None,
    sheet: str | int | None = None,
    long: Names | None = None,
    categories: Names | None = None,
    key: Key | None = None,
    weights: ColumnOrValues | None = None,
    cluster: Names | ColumnOrValues | None = None,
    clusters_cross: bool | None = False,
    criterion: ColumnOrValues | None = None,
    continuous: bool = False,
    ordered: bool | None = None,
) -> Reading:
    """The keywords are those of `simmi.analyze`, and a `criterion`, which becomes the first item.

    Without `items`, they are those of the `item_sets`, such as factors, which may overlap. Without either, they are
    recognised: the numeric columns if `continuous`, the binary ones if `ordered` is False, and else the binary and
    ordered ones.
    """
    with naming(source):
        if group is None or (path_of(source) and not is_name(group)):
            raise InputError(f"{option('group')} must name the column of group labels")
        if continuous and (key is not None or categories is not None):
            raise InputError(f"{option('categories' if key is None else 'key')} is not for continuous scores")
        if key is not None and categories is not None:
            raise InputError(f"give either {option('key')} or {option('categories')}")
        if clusters_cross and cluster is None:
            raise InputError(f"{option('clusters_cross')} needs {option('cluster')}")
        listed = parse_categories(categories)

        header = expand_names(" ".join(as_list(names)).split()) or None
        table = read_table(source, [str(group)] if is_name(group) else [], header, sheet)
        facts = {"group": group, "frequency": frequency, "weights": weights, "cluster": cluster, "criterion": criterion}
        table = with_vectors(table, facts)
        n_rows = table.n_input_rows
        table, long_items = _row_for_each_person(table, facts, long)
        roles = assign_roles(table, facts, items, item_sets, exclude, long_items)

        codes = Missing.parse(missing, table, roles.reserved)
        codes.refuse_faults([*roles.reserved, *_nothing_but_faults(table, roles)])
        table, frequencies = _counted(table, roles)
        if continuous:
            columns = read_continuous(table, roles, codes)
        elif key is not None:
            columns = read_keyed(table, roles, codes, key)
        else:
            columns = read_categorical(table, roles, codes, listed, ordered)
        codes.refuse_faults(columns.scores)

        reading = _of_people(table, roles, codes, columns, frequencies, reference, bool(clusters_cross), n_rows)
        if not roles.items_are_named and key is None:
            refuse_covariates(reading.responses, roles)
    path = path_of(source)
    key_path = key_file(key)
    return replace(
        reading,
        path=path.absolute() if path else None,
        key_path=key_path.absolute() if key_path else None,
        is_long=long is not None,
    )


def _row_for_each_person(table: RawTable, facts: Facts, long: Names | None) -> tuple[RawTable, list[int] | None]:
    """The table, and the positions of the items that a long one gives."""
    (group,) = positions_for(table, "group", facts["group"])
    if not table.n_rows:
        raise InputError("there are no rows of data")
    table = without_edge_rows(table, group)
    if long is None:
        return table, None
    criterion_is_an_item = is_name(facts["criterion"]) and not table.has_column(str(facts["criterion"]))
    keywords = [keyword for keyword in facts if keyword != "criterion" or not criterion_is_an_item]
    positions = [position for keyword in keywords for position in positions_for(table, keyword, facts[keyword])]
    wide = widened(table, long_columns(long, table), group, positions)
    return wide, list(range(len(table.names), len(wide.names)))


def _nothing_but_faults(table: RawTable, roles: Roles) -> list[int]:
    """Possible items whose cells are all errors or formulas. They would pass for empty columns."""
    return [position for position in roles.items if position in table.faults and (table.columns[position] == "").all()]


def _counted(table: RawTable, roles: Roles) -> tuple[RawTable, np.ndarray]:
    """The rows that stand for someone, and for how many."""
    if roles.frequency is None:
        refuse_named_counts(table, roles)
        return table, np.ones(table.n_rows, np.int64)
    frequencies = read_frequencies(table, roles.frequency)
    return table.only_rows(np.flatnonzero(frequencies)), frequencies[frequencies > 0]


def _of_people(
    table: RawTable,
    roles: Roles,
    missing: Missing,
    items: ItemColumns,
    frequencies: np.ndarray,
    reference: object,
    clusters_cross: bool,
    n_rows: int,
) -> Reading:
    """Join the scored items to the facts about each row."""
    item_names = tuple(table.names[position] for position in items.scores)
    _check_size(item_names, int(frequencies.sum()), roles)
    groups = read_groups(table, roles.group, reference, missing, items.scores.keys(), frequencies)
    if roles.frequency is None and roles.weights is None:
        refuse_pattern_table(table, roles, items, groups.of_row)

    has_group = groups.of_row != NO_GROUP
    is_usable = has_group & items.answered
    weights = None if roles.weights is None else read_weights(table, roles.weights, missing, is_usable)
    is_used = is_usable if weights is None else is_usable & (weights > 0)

    # A covariance matrix needs more people than columns.
    is_continuous = not items.codes
    fewest_people = max(SMALLEST_GROUP, len(item_names) + 2) if is_continuous else SMALLEST_GROUP
    rows_by_group = _rows_of_people(table, groups, is_used, frequencies, fewest_people)
    rows = np.concatenate(rows_by_group)
    responses = Responses(
        scores=np.array([scores[rows] for scores in items.scores.values()]),
        bounds=np.cumsum([0, *map(len, rows_by_group)]),
        items=item_names,
        groups=groups.labels,
        categories=tuple(map(len, items.codes)) or (CONTINUOUS,) * len(item_names),
        rows=table.input_rows[rows],
        codes=items.codes,
    )
    if is_continuous:
        check_spread(responses)

    used = {*items.scores, *roles.reserved}
    unused = [position for position in unexplained(table, roles) if position not in used]
    reading = Reading(
        responses,
        items.coding,
        left_out=tuple(name for position, name in enumerate(table.known) if name and position not in used),
        without_group=int(frequencies[~has_group].sum()),
        without_answers=int(frequencies[has_group & ~items.answered].sum()),
        n_rows=n_rows,
        frequency=None if roles.frequency is None else table.names[roles.frequency],
        sheet=table.sheet,
        set_aside=table.set_aside,
        needs_every_score=roles.criterion is not None,
        unused_weights=likely_weights(table, unused) if weights is None else None,
    )
    if weights is not None and roles.weights is not None:
        reading = replace(
            reading,
            responses=replace(responses, weights=scaled_within_groups(weights[rows], responses.bounds)),
            weights_column=table.names[roles.weights],
            without_weight=int(frequencies[is_usable & ~is_used].sum()),
        )
        refuse_lopsided(reading.responses, table, roles.weights, rows)
    if roles.cluster:
        clusters = read_clusters(table, roles, missing, rows, responses, clusters_cross)
        reading = replace(
            reading,
            responses=replace(reading.responses, clusters=clusters.of_person),
            cluster_columns=tuple(table.names[position] for position in roles.cluster),
            cluster_layout=clusters.in_words,
        )
    return reading


def _check_size(items: tuple[str, ...], n_people: int, roles: Roles) -> None:
    if roles.criterion is not None and len(items) < 2:
        raise InputError(f"a criterion and a predictor are needed, and there is only {listing(items)}")
    if roles.criterion is None and len(items) < FEWEST_ITEMS:
        which = f" ({listing(items)})" if items else ""
        hint = "" if roles.items_are_named else f". If each row is one answer, give {option('long')}."
        raise InputError(f"at least three items are needed, and there are {len(items)}{which}{hint}")
    if len(items) > MOST_ITEMS:
        raise InputError(
            f"{len(items):,} items is past the limit of {MOST_ITEMS}; choose some with {roles.items_option}"
        )
    if len(items) * n_people > MOST_ANSWERS:
        raise InputError(f"{len(items) * n_people:,} answers is past the limit of {MOST_ANSWERS:,}")
    name, count = Counter(items).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named '{name}'; rename them")


def _rows_of_people(
    table: RawTable, groups: Groups, is_used: np.ndarray, frequencies: np.ndarray, fewest_people: int
) -> list[np.ndarray]:
    """For each group, the row of each person who is used. A row comes as often as its frequency says."""
    rows_by_group = []
    for group, label in enumerate(groups.labels):
        in_group = groups.of_row == group
        usable = np.flatnonzero(in_group & is_used)
        rows = np.repeat(usable, frequencies[usable])
        if len(rows) < fewest_people:
            raise InputError(
                f"group '{label}' (first in row {table.row_numbers[in_group.argmax()]}) is too small to fit: it has "
                f"{len(rows)} usable rows and needs {fewest_people}. Correct the label, or name it with "
                f"{option('missing')}."
            )
        rows_by_group.append(rows)
    return rows_by_group
