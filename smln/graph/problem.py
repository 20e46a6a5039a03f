"""The normal form that every backend solves.

Each state of each variable has a number, its *slot*: variable `v` owns slots `offsets[v]` to `offsets[v + 1]`.
A *literal* is a slot, which holds when its variable is in that state, or `~slot`, which holds when it is not.
A *term* is a conjunction of literals with a weight. A world scores the `unary` of its slots plus the weights of the
terms that hold in it, and its probability is proportional to exp(score). A weight of -inf forbids.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners, ranges, starts_of


class Infeasible(Exception):
    """It is proved that no world is allowed."""


def slots_of(literals: Ints) -> Ints:
    """The slot that each literal speaks of, negated or not."""
    return np.asarray(literals ^ (literals >> 31))


def renumbered(literals: Ints, new_slot: Ints) -> Ints:
    """The same literals with each slot replaced by `new_slot[slot]`."""
    negated = literals >> 31
    return np.asarray(new_slot[literals ^ negated] ^ negated, np.int32)


@dataclass(frozen=True)
class Terms:
    """Terms of one length. `tags`, if given, say where each came from, and follow it through every rewriting."""

    literals: Ints  # int32, a row for each term
    weights: Floats
    tags: Ints | None = None

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def arity(self) -> int:
        return int(self.literals.shape[1])

    def take(self, rows: Bools | Ints) -> Terms:
        return Terms(self.literals[rows], self.weights[rows], None if self.tags is None else self.tags[rows])

    def with_literals(self, literals: Ints) -> Terms:
        return Terms(literals, self.weights, self.tags)

    def with_weights(self, weights: Floats) -> Terms:
        return Terms(self.literals, weights, self.tags)


APART = -1  # in place of a slot: the pair has no variable, and its items never share a block


@dataclass(frozen=True)
class Equivalence:
    """Pairs of distinct items, each with the true slot of a Boolean variable that belongs to no other pair.

    The items of each connected component of the pairs are partitioned, and each partition is one world. A pair's
    variable is true exactly when its items share a block.
    """

    left: Ints
    right: Ints
    slots: Ints

    @cached_property
    def count(self) -> int:
        return int(max(self.left.max(initial=-1), self.right.max(initial=-1))) + 1

    @cached_property
    def components(self) -> Ints:
        """Each item's connected component."""
        return connected_components(self.count, self.left, self.right)

    def restricted(self, slots: Ints, live: Bools) -> Equivalence | None:
        """With these slots, and only the components that have a `live` pair, their items numbered afresh."""
        if not live.any():
            return None
        items = np.bincount(self.components[self.left[live]], minlength=self.count)[self.components] > 0
        number, kept = np.cumsum(items, dtype=np.int32) - 1, items[self.left]
        return Equivalence(number[self.left[kept]], number[self.right[kept]], slots[kept])


@dataclass(frozen=True)
class Problem:
    """Variables with their scores. `simplify` makes these, and backends may rely on the following.

    - Every variable has two states or more. `unary` may hold -inf, but not for all the states of a variable.
    - `terms` has one non-empty entry for each arity that occurs, shortest first. The shortest possible is 2.
    - A term's literals are on distinct variables, in ascending order of variable. No two terms have the same literals.
    - A literal on a two-state variable is never negated. A soft pair is never negated either, and uses only the
      second state of a two-state variable, so the soft pairs between Booleans are an Ising model in 0/1 form.
    - `equivalence` is None by the time a backend sees the problem. Until then, two items may have several pairs, a
      pair may be `APART`, and no pair's variable has a `unary` of -inf.
    """

    offsets: Ints  # int64
    unary: Floats
    terms: tuple[Terms, ...] = ()
    equivalence: Equivalence | None = None

    @property
    def count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def variable_of_slot(self) -> Ints:
        return owners(self.sizes)

    def variables_of(self, literals: Ints) -> Ints:
        return self.variable_of_slot[slots_of(literals)]

    def slots_in(self, variables: Ints) -> Ints:
        return ranges(self.offsets[variables], self.sizes[variables])

    def holds(self, literals: Ints, states: Ints) -> Bools:
        """Which rows of literals hold in the world that gives each variable the state `states[variable]`."""
        chosen = np.zeros(len(self.unary), bool)
        chosen[self.offsets[:-1] + states] = True
        return np.asarray((chosen[slots_of(literals)] != (literals < 0)).all(axis=1))

    def score(self, states: Ints) -> float:
        """The log of a world's unnormalised probability: -inf if a term or `unary` forbids it."""
        total = self.unary[self.offsets[:-1] + states].sum()
        return float(total + sum(terms.weights[self.holds(terms.literals, states)].sum() for terms in self.terms))

    def select(self, variables: Ints) -> Problem:
        """The problem on these variables, which are ascending and make up whole components."""
        if len(variables) == self.count:
            return self
        slots = self.slots_in(variables)
        new_slot = np.full(len(self.unary), -1, np.int32)
        new_slot[slots] = np.arange(len(slots))
        inside = (terms.take(new_slot[slots_of(terms.literals[:, 0])] >= 0) for terms in self.terms)
        kept = tuple(terms.with_literals(renumbered(terms.literals, new_slot)) for terms in inside if len(terms))
        pairs = self.equivalence
        if pairs is not None:
            moved = np.where(pairs.slots == APART, APART, new_slot[pairs.slots])
            pairs = pairs.restricted(moved, moved >= 0)
        return Problem(starts_of(self.sizes[variables]), self.unary[slots], kept, pairs)

    @cached_property
    def components(self) -> Ints:
        """Each variable's connected component, numbered from 0 in order of first variable."""
        scopes = [self.variables_of(terms.literals) for terms in self.terms]
        if (pairs := self.equivalence) is not None:
            live = pairs.slots != APART
            variables, owner = self.variable_of_slot[pairs.slots[live]], pairs.components[pairs.left[live]]
            first = np.full(pairs.count, self.count, np.int32)
            np.minimum.at(first, owner, variables)
            scopes.append(np.stack([first[owner], variables], axis=1))
        left = np.concatenate([np.zeros(0, np.int32), *(scope[:, :-1].ravel() for scope in scopes)])
        right = np.concatenate([np.zeros(0, np.int32), *(scope[:, 1:].ravel() for scope in scopes)])
        return connected_components(self.count, left, right)


def connected_components(count: int, left: Ints, right: Ints) -> Ints:
    """Each node's component under these edges, numbered from 0 in order of first node.

    Hooks roots onto smaller roots and flattens the trees, in a logarithmic number of rounds. Importing scipy's
    version would take longer than a small program takes to run.
    """
    root = np.arange(count, dtype=np.int32)
    while len(left):
        np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(above := root[root], root):
            root = above
        left, right = root[left], root[right]
        apart = left != right
        left, right = left[apart], right[apart]
    return (np.cumsum(root == np.arange(count), dtype=np.int32) - 1)[root]
