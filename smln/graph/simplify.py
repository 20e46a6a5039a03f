"""Terms to a `Problem`: fold the evidence, follow hard rules, and merge what is said twice."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Bools, Floats, Ints, starts_of
from smln.graph import rewrite
from smln.graph.problem import (
    APART,
    Equivalence,
    Infeasible,
    Problem,
    Terms,
    connected_components,
    renumbered,
    slots_of,
)

# Each round passes over all hard terms, so a long chain of implications is left to the backends.
_PROPAGATION_ROUNDS = 50


@dataclass(frozen=True)
class Reduction:
    """A space of variables less its ruled-out states and its settled variables."""

    allowed: Bools  # of the original slots
    certain: Bools
    space: Problem  # the variables left, with the hard terms left and no soft ones

    @property
    def open(self) -> Bools:
        return self.allowed & ~self.certain

    def restate(self, soft: Iterable[Terms]) -> list[Terms]:
        """Soft terms on the original slots as terms on the slots left: in normal form, but unmerged."""
        moved = _restated(soft, self.allowed, self.certain, self.space)
        return [terms for terms in rewrite.polynomial_pairs(moved, self.space) if terms.arity and len(terms)]

    def problem(self, soft: Iterable[Terms]) -> Problem:
        """The problem left once these soft terms, on the original slots, are added."""
        unary, longer = self.space.unary.copy(), list(self.space.terms)
        for terms in self.restate(soft):
            if terms.arity == 1:
                literals = terms.literals[:, 0]
                weights = np.where(literals < 0, -terms.weights, terms.weights)
                unary += np.bincount(slots_of(literals), weights, len(unary))
            else:
                longer.append(terms)
        merged = map(rewrite.merge, rewrite.by_arity(longer))
        return replace(self.space, unary=unary, terms=tuple(terms for terms in merged if len(terms)))

    def expand(self, values: Floats) -> Floats:
        """Values for the slots left as values for the original slots."""
        full = self.certain.astype(np.float64)
        full[self.open] = values
        return full


def _restated(many: Iterable[Terms], allowed: Bools, certain: Bools, space: Problem) -> Iterable[Terms]:
    new_slot = np.cumsum(allowed & ~certain, dtype=np.int32) - 1
    folded = rewrite.fold(many, allowed, certain)
    moved = (terms.with_literals(renumbered(terms.literals, new_slot)) for terms in folded)
    return rewrite.positive_binaries(rewrite.separate(moved, space), space)


def _states_left(space: Problem, allowed: Bools) -> Ints:
    left = np.diff(starts_of(allowed.view(np.int8))[space.offsets])
    if not left.all():
        raise Infeasible
    return left


def _ruled_out(space: Problem, hard: Sequence[Terms]) -> Bools:
    """The slots that hard terms of one literal forbid. `hard` has one entry for each length."""
    out = np.zeros(len(space.unary), bool)
    for terms in hard:
        if terms.arity == 0:
            raise Infeasible
        if terms.arity == 1:
            literals = terms.literals[:, 0]
            forced = np.zeros(len(out), bool)
            forced[~literals[literals < 0]] = True
            out = np.bincount(space.variable_of_slot[forced], minlength=space.count)[space.variable_of_slot] > forced
            out[literals[literals >= 0]] = True
    return out


def _side_by_side(equivalences: Iterable[Equivalence]) -> Equivalence:
    """Several equivalences are one whose items never meet."""
    columns, first = [np.zeros((3, 0), np.int32)], 0
    for each in equivalences:
        columns.append(np.stack([each.left + first, each.right + first, each.slots]))
        first += each.count
    return Equivalence(*np.concatenate(columns, axis=1, dtype=np.int32))


def _merged(pairs: Equivalence, certain: Bools) -> Equivalence:
    """The same pairs, once the items that are certainly together are one item."""
    true = certain[pairs.slots]
    item = connected_components(pairs.count, pairs.left[true], pairs.right[true])
    return Equivalence(item[pairs.left], item[pairs.right], pairs.slots)


def _implied(pairs: Equivalence, allowed: Bools) -> Terms:
    """Forbid a pair to be false within a merged item, or true beside a pair that is false."""
    inside = pairs.left == pairs.right
    keys = np.minimum(pairs.left, pairs.right).astype(np.int64) * pairs.count + np.maximum(pairs.left, pairs.right)
    beside = np.isin(keys, keys[~allowed[pairs.slots]])
    literals = np.concatenate([~pairs.slots[inside], pairs.slots[beside]])
    return Terms(literals[:, None], np.full(len(literals), -np.inf))


def _still_open(pairs: Equivalence, allowed: Bools, certain: Bools) -> Equivalence | None:
    """A false pair stays, as `APART`: it keeps its items apart, and also in one component."""
    between = pairs.left != pairs.right
    pairs = Equivalence(pairs.left[between], pairs.right[between], pairs.slots[between])
    new_slot, live = np.cumsum(allowed & ~certain, dtype=np.int32) - 1, allowed[pairs.slots]
    return pairs.restricted(np.where(live, new_slot[pairs.slots], APART), live)


def reduce(offsets: Ints, allowed: Bools, hard: Iterable[Terms], equivalences: Iterable[Equivalence] = ()) -> Reduction:
    """Apply the evidence (`allowed`, for each slot), and what `hard` terms and equivalences then force."""
    pairs = _side_by_side(equivalences)
    whole = Problem(offsets, np.zeros(offsets[-1]))
    pending = rewrite.by_arity(rewrite.separate(hard, whole))
    for rounds in itertools.count(1):
        left = _states_left(whole, allowed)
        certain = allowed & np.repeat(left == 1, whole.sizes)
        pairs = _merged(pairs, certain)
        implied = rewrite.fold([_implied(pairs, allowed)] if len(pairs.slots) else [], allowed, certain)
        untagged = (Terms(terms.literals, terms.weights) for terms in rewrite.fold(pending, allowed, certain))
        pending = rewrite.by_arity([*untagged, *implied])
        out = _ruled_out(whole, pending)
        if not out.any():
            break
        if (
            rounds >= _PROPAGATION_ROUNDS
            and not np.isin(whole.variable_of_slot[out], whole.variable_of_slot[pairs.slots]).any()
        ):
            break
        allowed = allowed & ~out
    _states_left(whole, allowed & ~out)
    space = Problem(starts_of(left[left > 1]), np.where(out[allowed & ~certain], -np.inf, 0.0))
    longer = _restated((terms for terms in pending if terms.arity > 1), allowed, certain, space)
    forbidden = (rewrite.merge(terms.with_weights(np.full(len(terms), -np.inf))) for terms in rewrite.by_arity(longer))
    space = replace(space, terms=tuple(forbidden), equivalence=_still_open(pairs, allowed, certain))
    return Reduction(allowed, certain, space)


def simplify(
    offsets: Ints, many: Sequence[Terms], equivalences: Iterable[Equivalence] = ()
) -> tuple[Problem, Reduction]:
    """The problem for terms in any form, soft or with a weight of -inf."""
    hard = [terms.take(np.isneginf(terms.weights)) for terms in many]
    reduction = reduce(offsets, np.ones(offsets[-1], bool), hard, equivalences)
    return reduction.problem(terms.take(np.isfinite(terms.weights)) for terms in many), reduction
