"""Rounds of offers and estimates. Each round starts from the last one's beliefs, so one repair can enable another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.errors import Origin
from smln.repair.analogies import Analogies, analogies
from smln.repair.cells import Offers, Task
from smln.repair.channel import Channel, Reading, first_channel
from smln.repair.estimate import Estimate, Parameters, estimate, options_of
from smln.repair.keys import distinct, found, packed
from smln.repair.links import Link, link_for
from smln.repair.offers import rule_offers, word_offers
from smln.repair.spelling import USUAL_SLIPS
from smln.repair.states import States, acceptable, states_for
from smln.repair.suspects import Inquiry, Suspect
from smln.repair.tally import tallies

NEGLIGIBLE = 1e-3  # a state less likely than this is dropped
_ROUNDS, _SWEEPS = 5, 12
_FEW_NEW = 0.01  # of the offers so far; another round would change next to nothing
_INQUIRIES = 2


def survey(task: Task) -> tuple[Estimate, tuple[Suspect, ...], list[tuple[Origin, Offers]]]:
    """The final beliefs, the rules found false, and the offers that name their rule."""
    links = sorted((link_for(rule, task.fields) for rule in task.agreements), key=lambda link: _turn(link, task))
    targets = {field for link in links for side in link.sides for field in side.targets}
    keys = {field for link in links for side in link.sides for field in side.keys}
    channels = tuple(
        first_channel(field, is_target=index in targets, is_key=index in keys)
        for index, field in enumerate(task.fields)
    )
    words = [word_offers(index, channel) for index, channel in enumerate(channels) if channel.field.vocabulary]
    suspects: list[Suspect] = []
    for inquiry in range(_INQUIRIES + 1):
        rounds = _Rounds(task, links, channels, words)
        rounds.run()
        findings = [] if inquiry == _INQUIRIES else [_findings(rounds, index) for index in range(len(links))]
        if not any(new for new, _ in findings):
            break
        suspects += [suspect for new, _ in findings for suspect in new]
        links = [link.without(exempt, task.fields) for link, (_, exempt) in zip(links, findings, strict=True)]
    return rounds.estimate, tuple(suspects), rounds.reasons


def _turn(link: Link, task: Task) -> tuple[bool, list[list[tuple[str, str]]]]:
    """Rules with trusted cells speak first, before the others can settle on a wrong majority.

    The rest go by their columns, since their order in the program must not matter.
    """
    parts = (part for side in link.sides for part in (side.keys, side.targets))
    names = [[(task.fields[field].table, task.fields[field].name) for field in part] for part in parts]
    return not link.is_anchored, names


def hard_fields(task: Task) -> set[int]:
    sides = (side for rule in task.agreements if rule.strength.hard for side in rule.sides)
    return {field for side in sides for field in (*side.keys, *side.targets, *(field for field, _ in side.constants))}


def worth_keeping(task: Task, beliefs: Estimate) -> list[Bools]:
    """The states that could matter. A hard rule may need any, and a rule that is not heard here may want its offers."""
    hard = hard_fields(task)
    return [
        (chances > NEGLIGIBLE) | states.own | states.outside | (field in hard)
        for field, (states, chances) in enumerate(zip(beliefs.states, beliefs.chances, strict=True))
    ]


class _Rounds:
    def __init__(
        self, task: Task, links: Sequence[Link], channels: tuple[Channel, ...], words: Sequence[Offers]
    ) -> None:
        self.task, self.links, self._words = task, links, words
        self._from_constraints: list[tuple[Origin, Offers]] = []
        self._analogies: list[Analogies] = []
        self._explainers = [np.zeros(len(field.codes), np.int16) for field in task.fields]
        for link in links:
            for poll in link.polls:
                for side, field in enumerate(poll.fields):
                    self._explainers[field] += link.has_company(poll, side)
        start = Parameters(channels, USUAL_SLIPS, tuple((0.0,) * len(link.polls) for link in links))
        self._advance(start, self._gathered([]), self._gathered([]), 0)
        self.estimate: Estimate = replace(self.estimate, parameters=start)
        for link, counted in zip(links, self.tallies, strict=True):
            self._analogies += analogies(link, counted, channels)

    @property
    def reasons(self) -> list[tuple[Origin, Offers]]:
        """The offers that a rule speaks for without a group to show for it."""
        return [*self._from_constraints, *((each.origin, each.offers) for each in self._analogies)]

    def run(self) -> None:
        seen = self._gathered([])
        for round_ in range(_ROUNDS):
            offered, outside = self._offers()
            before = sum(map(len, seen))
            seen = [distinct(np.concatenate(parts)) for parts in zip(seen, offered, outside, strict=True)]
            # The second round is the first to use learned frequencies, so it is worth having even with nothing new.
            if sum(map(len, seen)) - before <= _FEW_NEW * before and round_ != 1:
                break
            kept = zip(self.estimate.states, worth_keeping(self.task, self.estimate), offered, strict=True)
            offered = [
                np.append(packed(states.rows, states.codes)[keep & ~states.own], new) for states, keep, new in kept
            ]
            self._advance(self.estimate.parameters, offered, outside, _SWEEPS)

    def _offers(self) -> tuple[list[Ints], list[Ints]]:
        """For each field, packed: the offers from within this model, and those from other rules."""
        beliefs = self.estimate
        offers = [*self._words, *(each.offers for each in self._analogies)]
        for wiring, counted in zip(beliefs.wirings, self.tallies, strict=True):
            offers += rule_offers(wiring, counted, beliefs.parameters.channels, beliefs.chances)
        options = options_of(beliefs.states)
        self._from_constraints += [(rule.origin, new) for rule in self.task.constraints for new in rule.offers(options)]
        outside = [*self.task.proposed, *(each for _, each in self._from_constraints)]
        return self._gathered(offers), self._gathered(outside)

    def _hints(self, field: int, states: States) -> Floats:
        hints = np.zeros(len(states.rows))
        for each in (each for each in self._analogies if each.offers.field == field):
            index = found(packed(each.offers.rows, each.offers.codes), packed(states.rows, states.codes))
            hints = np.maximum(hints, np.append(each.evidence, 0)[index])
        return hints

    def _gathered(self, offers: Sequence[Offers]) -> list[Ints]:
        none = np.zeros(0, np.int32)
        return [
            acceptable(
                field,
                np.concatenate([none, *(each.rows for each in offers if each.field == index)]),
                np.concatenate([none, *(each.codes for each in offers if each.field == index)]),
            )
            for index, field in enumerate(self.task.fields)
        ]

    def _advance(self, parameters: Parameters, offered: Sequence[Ints], outside: Sequence[Ints], sweeps: int) -> None:
        hard = hard_fields(self.task)
        readings = []
        for field, channel in enumerate(parameters.channels):
            states = states_for(channel.field, offered[field], outside[field], unseen=field not in hard)
            readings.append(Reading(channel, states, self._explainers[field], self._hints(field, states)))
        self.estimate = estimate(self.task, self.links, readings, parameters, sweeps)
        self.tallies = [
            tallies(wiring, self.estimate.states, self.estimate.chances) for wiring in self.estimate.wirings
        ]


def _findings(rounds: _Rounds, index: int) -> tuple[list[Suspect], list[list[Bools]]]:
    """What is found against one link, and the rows to free from it, for each poll and side."""
    beliefs, link = rounds.estimate, rounds.links[index]
    exempt = [[np.zeros(len(home), bool) for home in link.homes] for _ in link.polls]
    suspects: list[Suspect] = []
    if link.rule.strength.hard:
        return suspects, exempt
    channels = beliefs.parameters.channels
    likeliest = [states.likeliest(chances) for states, chances in zip(beliefs.states, beliefs.chances, strict=True)]
    for side, gates in enumerate(beliefs.wirings[index].gates):
        groups, likely = link.homes[side].copy(), gates.chances(beliefs.chances) > 0.5  # noqa: PLR2004
        groups[gates.rows[likely]] = gates.groups[likely]
        for target, (poll, tally) in enumerate(zip(link.polls, rounds.tallies[index], strict=True)):
            if channels[poll.fields[side]].field.changeable:
                rate = beliefs.parameters.exceptions[index][target]
                alone = sum(poll.fields[side] in each.fields for other in rounds.links for each in other.polls) == 1
                inquiry = Inquiry(link, side, poll, tally, groups, channels, likeliest, rate, alone)
                for suspect, rows in inquiry.findings():
                    suspects.append(suspect)
                    exempt[target][side] |= rows
    return suspects, exempt
