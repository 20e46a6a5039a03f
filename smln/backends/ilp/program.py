"""A 0/1 linear program as arrays, and a builder that takes its rows in terms of literals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints, first_maxima, owners, starts_of
from smln.graph.problem import Problem, slots_of


@dataclass(frozen=True)
class Program:
    """Maximise `gains · x + constants.sum()` with `lower ≤ A x ≤ upper` and `0 ≤ x ≤ 1`.

    The first columns stand for slots and are integers. The rest stand for conjunctions, and follow from those.
    """

    gains: Floats
    constants: Floats  # for each variable
    slots: Ints  # of the first columns
    variables: Ints  # for each column, a variable of its component
    lower: Floats
    upper: Floats
    starts: Ints  # A, row by row; no row is empty
    columns: Ints
    coefficients: Floats
    pairs: Ints  # a row for each soft pair of Booleans that has a column: its two slots, and that

    def rounded(self, x: Floats, problem: Problem) -> Ints:
        """Each variable's state with the largest share of `x`."""
        shares = np.zeros(len(problem.unary))
        shares[self.slots] = x[: len(self.slots)]
        _, dropped, other = _binaries(problem)
        shares[dropped] = 1 - shares[other]
        return first_maxima(shares, problem.offsets) - problem.offsets[:-1]

    def bounds(self, duals: Floats) -> Floats:
        """A part for each variable, such that no world of a component scores more than the sum of its parts.

        By weak duality this holds for any multipliers of the rows, so it does not rest on the solver's tolerances.
        """
        duals = np.where(np.isinf(self.lower), np.maximum(duals, 0), duals)
        spent = np.bincount(self.columns, self.coefficients * duals[owners(np.diff(self.starts))], len(self.gains))
        of_columns = np.maximum(self.gains - spent, 0)
        count = len(self.constants)
        of_rows = np.bincount(self.variables[self.columns[self.starts[:-1]]], duals * self.upper, count)
        return self.constants + np.bincount(self.variables, of_columns, count) + of_rows


def _binaries(problem: Problem) -> tuple[Ints, Ints, Ints]:
    """The two-state variables, the slot of each with the better `unary`, and its other slot."""
    variables = np.flatnonzero(problem.sizes == 2)
    first = problem.offsets[variables]
    second_is_better = problem.unary[first + 1] > problem.unary[first]
    return variables, first + second_is_better, first + ~second_is_better


class Builder:
    """Collects columns and rows. Added columns are numbered on from the slots, so that both are literals.

    A two-state variable ends up with one column, for its worse state: a huge weight is then a cost that is not paid.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._gains = [np.where(np.isfinite(problem.unary), problem.unary, 0)]
        self._variables = [problem.variable_of_slot]
        self._entries: list[tuple[Ints, Ints, Floats]] = []
        self._lower: list[Floats] = []
        self._upper: list[Floats] = []
        self.pairs: list[Ints] = [np.zeros((0, 3), np.int32)]

    def add_columns(self, gains: Floats, variables: Ints) -> Ints:
        first = sum(map(len, self._gains))
        self._gains.append(gains)
        self._variables.append(variables)
        return np.arange(first, first + len(gains), dtype=np.int32)

    def add_rows(self, count: int, limit: int, *sums: tuple[Ints, Ints, int], equal: bool = False) -> None:
        """Rows that are at most `limit`, or equal to it. Each of `sums` is (rows, their literals, a coefficient)."""
        first = sum(map(len, self._upper))
        self._upper.append(np.full(count, float(limit)))
        self._lower.append(np.full(count, float(limit) if equal else -np.inf))
        for rows, literals, coefficient in sums:
            rows, literals = np.broadcast_arrays(rows, literals)
            self._entries.append((rows.ravel() + first, literals.ravel(), np.full(rows.size, float(coefficient))))

    def build(self) -> Program:
        problem = self.problem
        gains, variables = np.concatenate(self._gains), np.concatenate(self._variables)
        binary, dropped, other = _binaries(problem)
        constants = np.zeros(problem.count)
        constants[binary] = gains[dropped]
        gains[other] -= gains[dropped]
        kept = np.ones(len(gains), bool)
        kept[dropped] = False
        column_of = np.cumsum(kept, dtype=np.int32) - 1
        column_of[dropped] = column_of[other]

        rows, literals, coefficients = map(np.concatenate, zip(*self._entries, strict=True))
        lower, upper = np.concatenate(self._lower), np.concatenate(self._upper)
        named = slots_of(literals)
        complemented = (literals < 0) == kept[named]
        moved = np.bincount(rows, coefficients * complemented, len(upper))
        order = np.argsort(rows, kind="stable")
        pairs = np.concatenate(self.pairs)
        pairs[:, 2] = column_of[pairs[:, 2]]
        return Program(
            pairs=pairs,
            gains=gains[kept],
            constants=constants,
            slots=np.flatnonzero(kept[: len(problem.unary)]),
            variables=variables[kept],
            lower=lower - moved,
            upper=upper - moved,
            starts=starts_of(np.bincount(rows, minlength=len(upper))).astype(np.int32),
            columns=column_of[named[order]],
            coefficients=np.where(complemented, -coefficients, coefficients)[order],
        )
