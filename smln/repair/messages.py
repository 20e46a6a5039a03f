"""Belief propagation for one rule, with a factor for each row, as learning and pruning need it.

Against a row that is in no group, a row in a group weighs `exception + (1 - exception) / share` if its target has the
group's value, and `exception` if not. Messages are logs, and each is relative to the states that it does not mention.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats
from smln.graph.problem import Terms, slots_of
from smln.repair.keys import totals
from smln.repair.states import Runs
from smln.repair.wiring import Ballot, Gates, Voters, Wiring

_TINY = 1e-300
_LOG_BOUND = 300.0
_FIRMEST = 30.0  # nats; as good as a hard term


def bonus(exception: float, shares: Floats) -> Floats:
    """What agreeing with the group adds to the log of a row's weight."""
    return np.log1p((1 - exception) / (exception * shares))


@dataclass(frozen=True)
class Damping:
    """The share of each old message that is kept."""

    cells: float
    groups: float


@dataclass(frozen=True)
class _Groups:
    """Unnormalised beliefs, with each group's largest at 1 and set apart, so that the rest keep their precision."""

    odds: Floats
    is_top: Floats
    tops: Floats
    rest: Floats


def _beliefs(groups: Runs, scores: Floats) -> _Groups:
    relative = groups.relative(scores)
    odds, is_top = np.exp(relative), (relative == 0).astype(np.float64)
    return _Groups(odds, is_top, groups.sums(is_top), groups.sums(odds - is_top))


@dataclass(frozen=True)
class _Fit:
    """How well each voter suits its group, leaving out what the two have told each other."""

    cell: Floats  # for each entry, the chance of its state
    lift: Floats  # and what the group makes of that state, beyond an exception
    weight: Floats  # for each voter


class RuleMessages:
    """The messages between one rule and the cells. `scores`, the log beliefs of each field, are updated in place."""

    def __init__(self, wiring: Wiring, cells: Sequence[Runs], scores: list[Floats]) -> None:
        self.wiring, self._cells, self._scores = wiring, cells, scores
        self._to_groups = [[np.zeros(len(voters.voter)) for voters in ballot.sides] for ballot in wiring.ballots]
        self._to_cells: dict[tuple[int, int], Floats] = {}  # by side, and position among its gate fields and targets
        self._settled = [[ballot.settled(voters) for voters in ballot.sides] for ballot in wiring.ballots]
        self._exceptions = [[0.0] * len(wiring.gates) for _ in wiring.ballots]

    def fixed_scores(self, target: int, exception: float, shares: Sequence[Floats]) -> Floats:
        """The log weight of each group value from its prior and the rows that are not in doubt."""
        ballot = self.wiring.ballots[target]
        votes = zip(self._settled[target], ballot.sides, strict=True)
        return ballot.priors + sum(count * bonus(exception, shares[side.field][ballot.codes]) for count, side in votes)

    def group_scores(self, target: int, fixed: Floats) -> Floats:
        sides = zip(self.wiring.ballots[target].sides, self._to_groups[target], strict=True)
        return fixed + sum(totals(voters.choices, sent, len(fixed)) for voters, sent in sides)

    def exceptions(self, target: int) -> float:
        """The expected number of doubtful rows that are exceptions, as of the last sweep."""
        return sum(self._exceptions[target])

    def listen(self, rates: Sequence[float], fixed: Sequence[Floats]) -> None:
        """Let the groups hear their rows. Only a rule with trusted cells has anything to tell the cells yet."""
        self.sweep(rates, fixed, Damping(cells=0.0 if self.wiring.link.is_anchored else 1.0, groups=0.0))

    def sweep(self, rates: Sequence[float], fixed: Sequence[Floats], damping: Damping) -> None:
        for side, gates in enumerate(self.wiring.gates):
            if len(gates.rows):
                self._sweep_side(side, gates, rates, fixed, damping)

    def _sweep_side(
        self, side: int, gates: Gates, rates: Sequence[float], fixed: Sequence[Floats], damping: Damping
    ) -> None:
        ballots = self.wiring.ballots
        fits = [self._fit(side, target, rates[target], fixed[target]) for target in range(len(ballots))]
        logs = np.zeros(len(gates.rows))
        for ballot, fit in zip(ballots, fits, strict=True):
            logs[ballot.sides[side].gates] += np.log(fit.weight)
        weights = np.exp(np.clip(logs, -_LOG_BOUND, _LOG_BOUND))
        keys = [self._cavity(side, place, field)[gates.states[place]] for place, field in enumerate(gates.fields)]
        prior = np.prod([np.ones(len(logs)), *keys], axis=0)
        whole = np.maximum(1 - gates.by_row.sums(prior), 0) + gates.by_row.sums(prior * weights)
        is_open = prior * weights / np.maximum(whole, _TINY)[gates.by_row.owner]
        for place, field in enumerate(gates.fields):
            others = np.prod([np.ones(len(logs)), *keys[:place], *keys[place + 1 :]], axis=0)
            index, count = gates.states[place] + 1, len(self._scores[field]) + 1
            message = np.maximum(1 - totals(index, others, count), 0) + totals(index, others * weights, count)
            self._send(side, place, field, message[1:], damping)
        for target, fit in enumerate(fits):
            self._answer(side, target, rates[target], fit, is_open[ballots[target].sides[side].gates], damping)

    def _cavity(self, side: int, place: int, field: int) -> Floats:
        """The chances of a field's states without this rule's message, and then 1, for FIXED."""
        return np.append(self._cells[field].chances(self._scores[field] - self._to_cells.get((side, place), 0)), 1)

    def _send(self, side: int, place: int, field: int, ratios: Floats, damping: Damping) -> None:
        old = self._to_cells.get((side, place), 0)
        step = (1 - damping.cells) * (np.log(np.maximum(ratios, _TINY)) - old)
        self._scores[field] += step
        self._to_cells[side, place] = old + step

    def _fit(self, side: int, target: int, rate: float, fixed: Floats) -> _Fit:
        ballot: Ballot = self.wiring.ballots[target]
        voters: Voters = ballot.sides[side]
        groups, count = _beliefs(ballot.groups, self.group_scores(target, fixed)), len(voters.gates)
        odds, is_top = groups.odds[voters.choices], groups.is_top[voters.choices]
        cavity = odds * np.exp(-self._to_groups[target][side])
        whole = groups.tops[voters.groups] - totals(voters.voter, is_top, count) + totals(voters.voter, cavity, count)
        whole += np.maximum(groups.rest[voters.groups] - totals(voters.voter, odds - is_top, count), 0)
        lift = (1 - rate) * cavity / (whole[voters.voter] * voters.shares)
        cell = self._cavity(side, -1 - target, voters.field)[voters.states]
        return _Fit(cell, lift, rate + totals(voters.voter, cell * lift, count))

    def _answer(self, side: int, target: int, rate: float, fit: _Fit, is_open: Floats, damping: Damping) -> None:
        """Send each row's messages to its target cell and to the groups that it may be in."""
        ballot = self.wiring.ballots[target]
        voters, scale = ballot.sides[side], is_open / fit.weight
        index, count = voters.states + 1, len(self._scores[voters.field]) + 1
        closed = np.maximum(1 - totals(index, is_open[voters.voter], count), 0)
        inside = totals(index, scale[voters.voter] * (rate + fit.lift), count)
        self._send(side, -1 - target, voters.field, (closed + inside)[1:], damping)
        base = np.maximum(1 - is_open, 0) + scale * rate
        message = np.log1p((scale * (1 - rate) / base)[voters.voter] * fit.cell / voters.shares)
        self._to_groups[target][side] += (1 - damping.groups) * (message - self._to_groups[target][side])
        self._exceptions[target][side] = rate * float(scale[ballot.in_company[voters.groups]].sum())


class TermMessages:
    """The messages of other rules' terms, each a factor of its own. Arrays have an entry for each slot."""

    def __init__(self, terms: Sequence[Terms]) -> None:
        self._terms = [each for each in terms if len(each) and each.arity]
        self._sent = [np.zeros(each.literals.shape) for each in self._terms]

    def __bool__(self) -> bool:
        return bool(self._terms)

    def sweep(self, variables: Runs, scores: Floats, damping: float) -> Floats:
        """What to add to the scores."""
        beliefs, change = _beliefs(variables, scores), np.zeros(len(scores))
        rivals = (beliefs.tops[variables.owner] - beliefs.is_top) + (
            beliefs.rest[variables.owner] - (beliefs.odds - beliefs.is_top)
        )
        log_odds = variables.relative(scores) - np.log(np.maximum(rivals, _TINY))
        for terms, sent in zip(self._terms, self._sent, strict=True):
            slots, signs = slots_of(terms.literals), np.where(terms.literals < 0, -1.0, 1.0)
            holds = -np.logaddexp(0, np.minimum(sent - signs * log_odds[slots], _LOG_BOUND))
            others = np.minimum(holds.sum(axis=1, keepdims=True) - holds, 0)
            weights = np.maximum(terms.weights, -_FIRMEST)[:, None]
            step = (1 - damping) * (np.log(np.exp(others + weights) - np.expm1(others)) - sent)
            sent += step
            change += totals(slots.ravel(), (signs * step).ravel(), len(scores))
        return change
