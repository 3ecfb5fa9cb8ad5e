"""A large binary data set's information, as a sum over runs of patterns that cores can share."""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.information import observed_information
from simmi.kernels.categorical.likelihood import BinaryProblem
from simmi.kernels.coding import FIRST_PATTERN, GROUP, STOP_PATTERN
from simmi.models.core.job import in_parallel

_LARGE = 4e8  # patterns x items squared; about a third of a second
_PATTERNS_IN_A_PIECE = 8192

Information = tuple[float, np.ndarray, np.ndarray, float]  # as `observed_information` gives it


class _Piece(NamedTuple):
    group: int
    first: int  # its patterns
    stop: int


def information_by_pieces(
    problem: BinaryProblem, answers: np.ndarray, values: np.ndarray, beyond: np.ndarray
) -> Information:
    """`observed_information`. The data's size alone decides whether it is cut, since a cut changes its last bits."""
    if answers.size * answers.shape[1] < _LARGE:
        return observed_information(problem, answers, values, beyond)

    def of_piece(piece: _Piece) -> Information:
        return observed_information(_only(problem, piece), answers, values[piece.group, None].copy(), beyond)

    loglik = 0.0
    gradient = np.zeros(values.shape)
    information = np.zeros(values.shape + values.shape[1:])
    outside = 0.0
    pieces = _pieces(problem.segments)
    for piece, sums in zip(pieces, in_parallel(of_piece, pieces)):
        part_loglik, part_gradient, part_information, part_outside = sums
        loglik += part_loglik
        gradient[piece.group] += part_gradient[0]
        information[piece.group] += part_information[0]
        outside += part_outside
    return loglik, gradient, information, outside


def _pieces(segments: np.ndarray) -> list[_Piece]:
    pieces = []
    for group in np.unique(segments[:, GROUP]).tolist():
        of_group = segments[segments[:, GROUP] == group]
        end = int(of_group[:, STOP_PATTERN].max())
        for first in range(of_group[:, FIRST_PATTERN].min(), end, _PATTERNS_IN_A_PIECE):
            pieces.append(_Piece(group, first, min(first + _PATTERNS_IN_A_PIECE, end)))
    return pieces


def _only(problem: BinaryProblem, piece: _Piece) -> BinaryProblem:
    """The problem of one piece, whose group becomes the only one."""
    segments = problem.segments[problem.segments[:, GROUP] == piece.group]
    ends = [FIRST_PATTERN, STOP_PATTERN]
    segments[:, ends] = segments[:, ends].clip(piece.first, piece.stop) - piece.first
    segments[:, GROUP] = 0
    run = slice(piece.first, piece.stop)
    return problem._replace(
        rows=problem.rows[run],
        counts=problem.counts[run],
        origins=problem.origins[run],
        segments=segments[segments[:, FIRST_PATTERN] < segments[:, STOP_PATTERN]],
    )
