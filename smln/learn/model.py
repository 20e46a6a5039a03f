"""The part of a factor graph that evidence speaks of, with scores that are linear in one vector of weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from smln.arrays import Bools, Floats, Ints, first_maxima, starts_of
from smln.graph.blocks import RESERVED_SLOTS, FactorGraph, Rule
from smln.graph.problem import Problem, Terms, renumbered, slots_of
from smln.graph.simplify import reduce

Emphasis: TypeAlias = Mapping[int, Floats]  # for some rules by index, how much each factor counts in learning


class NoEvidence(Exception):
    """No label has any bearing on a learned rule. `rule` is its index in the graph."""

    def __init__(self, rule: int) -> None:
        super().__init__(rule)
        self.rule = rule


@dataclass(frozen=True)
class Model:
    """The components that have a label. Terms are in normal form, but unmerged.

    A learned term is tagged with its place in the vector of weights, and its own weight multiplies that one.
    Features are divided by their root mean square, `units`, so nothing that follows depends on their unit.
    """

    space: Problem  # the variables and the hard terms
    allowed: Bools  # the slots that the labels leave possible
    fixed: tuple[Terms, ...]
    learned: tuple[Terms, ...]
    starts: Ints  # where each rule's weights begin in the vector, followed by its length
    units: Floats
    featured: Bools
    deviations: Floats  # of each weight's prior where its rule states one, and NaN elsewhere
    largest_component: int

    @property
    def size(self) -> int:
        return len(self.units)

    @property
    def couplings(self) -> list[Terms]:
        """All the terms that join variables."""
        return [terms for terms in (*self.space.terms, *self.fixed, *self.learned) if terms.arity > 1]

    @cached_property
    def states_left(self) -> Ints:
        return _states_left(self.space, self.allowed)

    @cached_property
    def labelled(self) -> Bools:
        """The variables that have at least one state ruled out."""
        return np.asarray(self.states_left < self.space.sizes)

    @property
    def complete(self) -> bool:
        return bool((self.states_left == 1).all())

    @property
    def has_hidden_classes(self) -> bool:
        """Whether some learned rule joins variables of which none is labelled, so that their states may swap roles."""
        scopes = (self.space.variables_of(terms.literals) for terms in self.learned if terms.arity > 1)
        return any(not self.labelled[scope].any(axis=0).all() for scope in scopes)

    def rule_of(self, terms: Terms) -> int:
        """The rule that an entry of `learned` came from."""
        return int(np.searchsorted(self.starts, tags_of(terms)[0], "right")) - 1

    @cached_property
    def joining(self) -> Bools:
        """The learned rules that join variables."""
        return np.isin(np.arange(len(self.starts) - 1), [self.rule_of(t) for t in self.learned if t.arity > 1])

    def hiding(self, variables: Bools) -> Model:
        """The same with these variables' labels taken away."""
        return replace(self, allowed=self.allowed | variables[self.space.variable_of_slot])

    def statistics(self, chosen: Bools) -> Floats:
        """What each weight is multiplied by in the score of the world of the chosen slots."""
        total = np.zeros(self.size)
        for terms in self.learned:
            total += np.bincount(tags_of(terms), terms.weights * holding(terms.literals, chosen).all(axis=1), self.size)
        return total


def tags_of(terms: Terms) -> Ints:
    assert terms.tags is not None
    return terms.tags


def holding(literals: Ints, chosen: Bools) -> Bools:
    """Whether each literal holds in the world of the chosen slots."""
    return np.concatenate([chosen, ~chosen[::-1]])[literals]


def best_world(space: Problem, preferences: Floats) -> Bools:
    """The slots chosen when each variable takes the first state that it prefers most."""
    chosen = np.zeros(len(preferences), bool)
    chosen[first_maxima(preferences, space.offsets)] = True
    return chosen


def _states_left(space: Problem, allowed: Bools) -> Ints:
    return np.diff(starts_of(allowed.view(np.int8))[space.offsets])


def _tagged(rule: Rule, first: int) -> Iterator[Terms]:
    for terms in rule.block.terms() if rule.learned and len(rule.block) else ():
        factors = tags_of(terms)
        places = np.zeros(len(terms), np.int32) if rule.weight_of is None else rule.weight_of[factors]
        scales = terms.weights if rule.features is None else terms.weights * rule.features[factors]
        yield Terms(terms.literals, scales, places + np.int32(first))


def positive_singles(many: Iterable[Terms]) -> Iterator[Terms]:
    """A term of one negated literal is a constant less the term of its slot."""
    for terms in many:
        if terms.arity == 1 and (negated := terms.literals[:, 0] < 0).any():
            terms = Terms(slots_of(terms.literals), np.where(negated, -terms.weights, terms.weights), terms.tags)
        yield terms


def _inside(many: Iterable[Terms], kept_slots: Bools) -> list[Terms]:
    if kept_slots.all():
        return list(many)
    new_slot = np.cumsum(kept_slots, dtype=np.int32) - 1
    parts = (terms.take(kept_slots[slots_of(terms.literals[:, 0])]) for terms in many)
    return [terms.with_literals(renumbered(terms.literals, new_slot)) for terms in parts if len(terms)]


def _units(many: Iterable[Terms], size: int) -> Floats:
    squares, counts = np.zeros(size), np.zeros(size)
    for terms in many:
        squares += np.bincount(tags_of(terms), np.square(terms.weights), size)
        counts += np.bincount(tags_of(terms), terms.weights != 0, size)
    return np.sqrt(np.divide(squares, counts, out=np.ones(size), where=squares > 0))


def _is_featured(rule: Rule) -> bool:
    return rule.features is not None and rule.deviation is None


def model_of(graph: FactorGraph) -> Model:
    """Raises `Infeasible` or `NoEvidence`."""
    unlabelled = np.concatenate([graph.allowed[:RESERVED_SLOTS], np.ones(len(graph.allowed) - RESERVED_SLOTS, bool)])
    hard = list(graph.hard_terms())
    free = reduce(graph.offsets, unlabelled, hard)
    # What the labels force through hard rules is as good as labelled.
    allowed = (reduce(graph.offsets, graph.allowed, hard) if hard else graph).allowed[free.open]
    counts = np.array([len(rule.weights) * rule.learned for rule in graph.rules], np.int64)
    starts = starts_of(counts)
    given = replace(graph, rules=tuple(rule for rule in graph.rules if not rule.learned))
    fixed = list(positive_singles(free.restate(given.soft_terms())))
    by_rule = [
        list(positive_singles(free.restate(_tagged(rule, first))))
        for rule, first in zip(graph.rules, starts[:-1].tolist(), strict=True)
    ]

    space = free.space
    joined = (*space.terms, *fixed, *(terms for many in by_rule for terms in many))
    components = replace(space, terms=tuple(terms for terms in joined if terms.arity > 1)).components
    sizes = np.bincount(components)
    informed = np.bincount(components, _states_left(space, allowed) < space.sizes) > 0
    kept_slots = informed[components][space.variable_of_slot]

    learned: list[Terms] = []
    units = np.ones(starts[-1])
    for index, (rule, many) in enumerate(zip(graph.rules, by_rule, strict=True)):
        inside = _inside(many, kept_slots)
        if many and not inside:
            raise NoEvidence(index)
        if inside and _is_featured(rule):
            units *= _units(inside, len(units))
            inside = [terms.with_weights(terms.weights / units[terms.tags]) for terms in inside]
        learned += inside
    return Model(
        space.select(np.flatnonzero(informed[components])),
        allowed[kept_slots],
        tuple(_inside(fixed, kept_slots)),
        tuple(learned),
        starts,
        units,
        np.repeat(np.array([_is_featured(rule) for rule in graph.rules], bool), counts),
        np.repeat(np.array([rule.deviation for rule in graph.rules], float), counts),
        int(sizes[informed].max(initial=0)),
    )
