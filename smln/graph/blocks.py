"""The factor graph: variables, evidence, and a block of arrays for each rule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners, ranges
from smln.errors import Origin
from smln.formula import Formula, cases, truth
from smln.graph.problem import Equivalence, Terms

# Variable 0 of every graph is known to be in its second state, so that its slots stand for false and true.
NEVER, ALWAYS = 0, 1
RESERVED_SLOTS = 2
_BOTH = (False, True)


class Block(Protocol):
    """Factors of one form. Each has a value in every world: 1 if it is satisfied and 0 if not, or any real number."""

    def __len__(self) -> int: ...

    def values(self, chosen: Bools) -> Floats:
        """Each factor's value in the world of the chosen slots. This is the definition; `terms` must agree."""

    def terms(self) -> Iterator[Terms]:
        """Terms, tagged by factor, whose weights add up to each factor's value, less a constant."""

    def violations(self) -> Iterator[Terms]:
        """Terms, tagged by factor, of which one holds exactly when its factor is not satisfied."""

    def slots(self, factor: int) -> list[list[int]]:
        """The slots that one factor mentions, atom by atom."""


@dataclass(frozen=True)
class AnyOf:
    """For each factor, a run of slots. The atom holds if any of them is chosen."""

    starts: Ints
    slots: Ints


@dataclass(frozen=True)
class FormulaBlock:
    formula: Formula
    atoms: tuple[Ints | AnyOf, ...]  # int32 slots

    def __len__(self) -> int:
        first = self.atoms[0]
        return len(first.starts) - 1 if isinstance(first, AnyOf) else len(first)

    def slots(self, factor: int) -> list[list[int]]:
        return [
            (a.slots[a.starts[factor] : a.starts[factor + 1]] if isinstance(a, AnyOf) else a[factor, None]).tolist()
            for a in self.atoms
        ]

    def values(self, chosen: Bools) -> Floats:
        return self._holds(self.formula, chosen).astype(np.float64)

    def _holds(self, formula: Formula, chosen: Bools) -> Bools:
        if isinstance(formula, int):
            atom = self.atoms[formula]
            if isinstance(atom, AnyOf):
                return np.bincount(owners(np.diff(atom.starts)), chosen[atom.slots], len(self)) > 0
            return chosen[atom]
        true = np.sum([self._holds(part, chosen) for part in formula.parts], axis=0)
        none, every = true == 0, true == len(formula.parts)
        return np.asarray({"not": none, "and": every, "or": ~none, "equal": none | every}[formula.kind])

    def terms(self) -> Iterator[Terms]:
        for conjunction, weight in self._polynomial():
            yield from self._expanded(conjunction, weight, signed=True)

    def violations(self) -> Iterator[Terms]:
        for conjunction, satisfied in cases(self.formula):
            if not satisfied:
                yield from self._expanded(conjunction, 1, signed=False)

    def _polynomial(self) -> list[tuple[Mapping[int, bool], float]]:
        """The formula as few weighted conjunctions: those that satisfy it, or less those that do not."""
        if len(self.atoms) == 2:
            neither, second, first, both = (bool(truth(self.formula, {0: a, 1: b})) for a in _BOTH for b in _BOTH)
            parts = [({0: True}, first - neither), ({1: True}, second - neither)]
            return [(part, w) for part, w in [*parts, ({0: True, 1: True}, both - first - second + neither)] if w]
        every = list(cases(self.formula))
        sides = ([(c, sign) for c, value in every if value == (sign > 0)] for sign in (1.0, -1.0))
        return [*sorted(sides, key=len)[0]]

    def _expanded(self, conjunction: Mapping[int, bool], weight: float, *, signed: bool) -> Iterator[Terms]:
        plain = [(atom, wanted) for i, wanted in conjunction.items() if not isinstance(atom := self.atoms[i], AnyOf)]
        literals = np.empty((len(self), len(plain)), np.int32)
        for column, (slots, wanted) in enumerate(plain):
            literals[:, column] = slots if wanted else ~slots
        many = [Terms(literals, np.broadcast_to(float(weight), len(self)), np.arange(len(self), dtype=np.int32))]
        for index, wanted in conjunction.items():
            if isinstance(atom := self.atoms[index], AnyOf):
                many = [new for terms in many for new in _with_any(terms, atom, wanted, signed)]
        return iter(many)


def _with_any(terms: Terms, atom: AnyOf, wanted: bool, signed: bool) -> Iterator[Terms]:
    """Add the condition that some member holds, or that none does."""
    assert terms.tags is not None
    firsts, lengths = atom.starts[terms.tags], np.diff(atom.starts)[terms.tags]
    if wanted and not signed:
        copies = terms.take(owners(lengths))
        yield copies.with_literals(np.column_stack([copies.literals, atom.slots[ranges(firsts, lengths)]]))
        return
    if wanted:  # some = 1 - none
        yield terms
        terms = terms.with_weights(-terms.weights)
    order = np.argsort(lengths, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1) if len(order) else ():
        members = atom.slots[firsts[rows, None] + np.arange(lengths[rows[0]])]
        part = terms.take(rows)
        yield part.with_literals(np.hstack([part.literals, ~members]))


@dataclass(frozen=True)
class Rule:
    """A block with its weights. A factor scores its value times its feature times its weight."""

    origin: Origin
    block: Block
    weights: Floats  # empty for a hard rule
    weight_of: Ints | None = None  # which weight each factor has; None if there is just one
    features: Floats | None = None
    learned: bool = False
    keys: tuple[tuple[str, ...], ...] = ((),)  # what each weight is for
    hard: bool = False
    channel: bool = False  # the noise model of repaired cells, which is no statement of the program
    std_errors: Floats | None = None  # of learned weights; NaN where there is none that holds
    deviation: float | None = None  # of the prior on learned weights, if the features' unit has a meaning

    def scales(self) -> Floats:
        """Each factor's weight times its feature."""
        weights = self.weights[0] if self.weight_of is None else self.weights[self.weight_of]
        return np.broadcast_to(weights if self.features is None else weights * self.features, len(self.block))


@dataclass(frozen=True)
class FactorGraph:
    offsets: Ints  # as in `Problem`
    allowed: Bools  # the slots that the evidence leaves possible
    rules: tuple[Rule, ...]
    equivalences: tuple[Equivalence, ...] = ()

    def hard_terms(self) -> Iterator[Terms]:
        for rule in self.rules:
            if rule.hard:
                yield from (Terms(terms.literals, terms.weights) for terms in rule.block.violations())

    def soft_terms(self) -> Iterator[Terms]:
        for rule in self.rules:
            if not rule.hard and len(rule.block):
                scales = rule.scales()
                yield from (Terms(terms.literals, terms.weights * scales[terms.tags]) for terms in rule.block.terms())

    def log_potential(self, chosen: Bools) -> float:
        """The log of a world's unnormalised probability, straight from the definition."""
        if (chosen & ~self.allowed).any() or not all(
            rule.block.values(chosen).all() for rule in self.rules if rule.hard
        ):
            return -np.inf
        soft = (rule for rule in self.rules if not rule.hard and len(rule.block))
        return float(sum((rule.block.values(chosen) * rule.scales()).sum() for rule in soft))
