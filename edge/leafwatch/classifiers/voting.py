"""From duels between pairs of classes to a score for each class."""

import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.kernels.jit import kernel

_LEAD = 1e-4


def score_duels(margins: Array, classes: int) -> Array:
    """One-vs-one voting: N×pairs, in the order (0, 1), (0, 2)… and positive for a pair's first class → N×classes.

    The class with most wins, or the first of equals, gets the highest score. A score is the class's worst margin, since
    votes alone do not tell a narrow win from a clear one. Where every class lost a duel, the winner is put just ahead.
    Here class 1 beats class 0 by 2 and class 2 by 0.5:

    >>> score_duels(np.array([[-2.0, 1.0, 0.5]]), classes=3).tolist()
    [[-2.0, 0.5, -1.0]]
    """
    scores = np.empty((len(margins), classes))
    _score(margins, scores)
    return scores


@kernel
def _score(margins: Array, scores: Array) -> None:
    classes = scores.shape[1]
    for row in range(len(scores)):
        winner, most_wins, leader = 0, -1, 0
        for own in range(classes):
            wins, worst = 0, np.inf
            for other in range(classes):
                if other != own:
                    first, second = (own, other) if own < other else (other, own)
                    margin = margins[row, first * (2 * classes - first - 3) // 2 + second - 1]
                    wins += (margin > 0) == (own == first)
                    margin = margin if own == first else -margin
                    worst = margin if margin < worst else worst
            scores[row, own] = worst
            if wins > most_wins:
                winner, most_wins = own, wins
            if worst > scores[row, leader]:
                leader = own
        if leader != winner:
            scores[row, winner] = scores[row, leader] + _LEAD * (1 + abs(scores[row, leader]))
