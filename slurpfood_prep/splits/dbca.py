"""The search behind a compositional split: distribution-based compositionality assessment.

The measures of Keysers et al. (ICLR 2020) depend only on how often each compound occurs on each
side. So the search does not place sentences one by one. Each compound's sentences stand in a
queue, and it chooses two numbers a compound: how many training takes from the front, and how many
the test takes from the back. Many such plans are annealed side by side.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slurpfood_prep.similarity import ATOM_ALPHA, COMPOUND_ALPHA, chernoff

PLANS = 64
CULLED = 2  # after each round, the worst plans give way to copies of the best
ROUNDS = 60
STEPS_PER_COMPOUND = 3  # in each round
MOST_STEPS = 150
TEMPERATURES = np.geomspace(1e-4, 3e-6, ROUNDS)
# Goals bite gently at first. With sharp corners from the start, plans stick in them.
SOFTNESSES = np.geomspace(0.1, 0.001, ROUNDS)
LEAP_CHANCE = 0.2


@dataclass(frozen=True)
class Goals:
    """What a plan must reach. Within that, it makes the atoms as alike as it can."""

    compound_similarity: float  # at most; the rest are at least
    control_similarity: float
    train_size: int
    test_size: int
    test_compounds: int
    test_compound_size: int  # with fewer test recordings, a compound does not count


class Search:
    """One search.

    Parameters
    ----------
    train_sizes, test_sizes
        For each compound, the recordings that each sentence in its queue would bring to that side.
    atoms
        For each kind of atom, a matrix of compounds by atoms, which is 1 where one has the other.
    """

    def __init__(
        self,
        train_sizes: Sequence[np.ndarray],
        test_sizes: Sequence[np.ndarray],
        atoms: Sequence[np.ndarray],
        goals: Goals,
    ) -> None:
        self.atoms = [matrix.astype(np.float32) for matrix in atoms]
        self.goals = goals
        self.lengths = np.array([len(queue) for queue in test_sizes])
        self.starts = np.cumsum(self.lengths + 1) - (self.lengths + 1)
        self.front_totals = _running_totals(train_sizes)
        self.back_totals = _running_totals([queue[::-1] for queue in test_sizes])

    def best_plan(self, random: np.random.Generator) -> np.ndarray:
        """Two rows: the sentences of each compound that training takes, and that the test takes."""
        plans = np.tile([self.lengths // 2, self.lengths // 50], (PLANS, 1, 1))
        steps = min(STEPS_PER_COMPOUND * len(self.lengths), MOST_STEPS)
        for temperature, softness in zip(TEMPERATURES, SOFTNESSES, strict=True):
            scores = self._scores(plans, softness)
            for allowed_loss in temperature * random.exponential(size=(steps, PLANS)):
                proposals = self._vary(plans, random)
                proposed_scores = self._scores(proposals, softness)
                accepted = proposed_scores > scores - allowed_loss
                plans[accepted], scores[accepted] = proposals[accepted], proposed_scores[accepted]
            ranking = np.argsort(scores, kind="stable")
            plans[ranking[:CULLED]] = plans[ranking[-CULLED:]]
        return plans[ranking[-1]]

    def _vary(self, plans: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Change one compound in each plan: a small step, or a leap into or out of training."""
        rows, compounds = np.arange(PLANS), random.integers(len(self.lengths), size=PLANS)
        taken, length = plans[rows, :, compounds].T, self.lengths[compounds]
        side, stride, leap, new_train, new_test = random.random((5, PLANS))
        step = random.standard_normal((2, PLANS)) * (taken * stride / 2 + 1)
        stepped = taken + step * [side < 0.5, side > 0.4]
        enters = taken[0] == 0
        leapt = length * [enters * new_train * 1.5, new_test * np.where(enters, 0.01, 0.1)]
        train, test = np.rint(np.where(leap < LEAP_CHANCE, leapt, stepped)).clip(0)
        test = np.minimum(test, length - 1)  # the control needs a sentence to train on
        proposals = plans.copy()
        proposals[rows, 0, compounds] = np.minimum(train, length - test)
        proposals[rows, 1, compounds] = test
        return proposals

    def _scores(self, plans: np.ndarray, softness: float) -> np.ndarray:
        """The lowest atom similarity of each plan, less a penalty for each goal that it misses."""
        goals = self.goals
        train = self.front_totals[self.starts + plans[:, 0]]
        test = self.back_totals[self.starts + plans[:, 1]]
        spare = self.front_totals[self.starts + self.lengths - plans[:, 1]]
        by_atom = [(train @ matrix, test @ matrix) for matrix in self.atoms]
        similarities = np.array([chernoff(*counts, ATOM_ALPHA) for counts in by_atom])
        unseen_atoms = sum(((seen == 0) & (asked > 0)).sum(1) for seen, asked in by_atom)
        lacking = goals.test_compounds - (test >= goals.test_compound_size).sum(1)
        excess = chernoff(train, test, COMPOUND_ALPHA) - goals.compound_similarity
        # Each weight is above what missing that goal could gain in atom similarity. The last
        # of the compound similarity is the dearest to remove.
        shortfalls = np.array(
            [
                max(1.5, 0.4 / (goals.compound_similarity + 0.01)) * excess,
                4.0 * (goals.control_similarity - _control_similarity(spare, test, train.sum(1))),
                0.6 * (1 - train.sum(1) / goals.train_size),
                0.2 * (1 - test.sum(1) / goals.test_size),
            ]
        )
        lowest = -softness * np.logaddexp.reduce(-similarities / softness)
        penalty = softness * np.logaddexp(0, shortfalls / softness).sum(0)
        # Where the atoms can match perfectly, nothing else holds the divergence near its target.
        overshoot = (-excess - 10 * softness - 0.01).clip(0)
        return lowest - penalty - 0.5 * overshoot - 0.01 * lacking.clip(0) - 0.1 * unseen_atoms


def _running_totals(queues: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.cumsum([0, *queue]) for queue in queues]).astype(np.float32)


def _control_similarity(spare: np.ndarray, test: np.ndarray, size: np.ndarray) -> np.ndarray:
    """How near a training set of `size` can come to the test, from the recordings to spare."""
    scale = size / np.maximum(test.sum(1), 1)
    control = np.minimum(spare, test * scale[:, None])
    for _ in range(3):  # compounds that have more make up for those that ran out
        scale = scale + (size - control.sum(1)) / np.maximum(((control < spare) * test).sum(1), 1)
        control = np.minimum(spare, test * scale[:, None])
    filled = control.sum(1) / np.maximum(size, 1)  # the rest would be other compounds
    return chernoff(control, test, COMPOUND_ALPHA) * filled**COMPOUND_ALPHA
