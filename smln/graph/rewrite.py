"""Rewritings of terms that keep every allowed world's score, up to a constant."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from smln.arrays import Bools, Ints, owners, ranges
from smln.graph.problem import Problem, Terms, slots_of


def _keeping(terms: Terms, keep: Bools) -> Iterator[Terms]:
    """Drop the literals outside `keep`, and regroup by length."""
    lengths = keep.sum(axis=1)
    for length in np.flatnonzero(np.bincount(lengths)):
        rows = np.flatnonzero(lengths == length)
        part = terms.take(rows)
        yield part.with_literals(part.literals[keep[rows]].reshape(len(rows), length))


def by_arity(many: Iterable[Terms]) -> list[Terms]:
    """One entry for each length that occurs, shortest first."""
    groups: dict[int, list[Terms]] = {}
    for terms in many:
        if len(terms):
            groups.setdefault(terms.arity, []).append(terms)
    return [_joined(groups[arity]) for arity in sorted(groups)]


def _joined(parts: list[Terms]) -> Terms:
    if len(parts) == 1:
        return parts[0]
    tags = [part.tags for part in parts if part.tags is not None]
    return Terms(
        np.concatenate([part.literals for part in parts]),
        np.concatenate([part.weights for part in parts]),
        np.concatenate(tags) if tags else None,
    )


def fold(many: Iterable[Terms], allowed: Bools, certain: Bools) -> Iterator[Terms]:
    """Drop the terms that cannot hold and the literals that must, given which slots are allowed and certain."""
    # Indexed by literal: a negative index counts from the end, so the second half is the first one reversed.
    can_hold = np.concatenate([allowed, ~certain[::-1]])
    is_open = np.tile(allowed & ~certain, 2)
    is_open[len(allowed) :] = is_open[: len(allowed)][::-1]
    for terms in many:
        if is_open[terms.literals].all():
            yield terms
        else:
            possible = terms.take(np.asarray(can_hold[terms.literals].all(axis=1)))
            yield from _keeping(possible, is_open[possible.literals])


def _sorted_rows(literals: Ints) -> Ints:
    """Each row in order of slot."""
    keys = (slots_of(literals).view(np.uint32) << 1) | (literals < 0)
    if keys.shape[1] == 2:
        keys = np.stack([np.minimum(keys[:, 0], keys[:, 1]), np.maximum(keys[:, 0], keys[:, 1])], axis=1)
    else:
        keys.sort(axis=1)
    return np.asarray((keys >> 1).view(np.int32) ^ -(keys & 1).view(np.int32))


def separate(many: Iterable[Terms], space: Problem) -> Iterator[Terms]:
    """Sort each term's literals, and split a term that names a variable twice by the states that satisfy it."""
    pending = list(many)
    while pending:
        again: list[Terms] = []
        for terms in pending:
            if terms.arity < 2:
                yield terms
                continue
            terms = terms.with_literals(_sorted_rows(terms.literals))
            variables = space.variables_of(terms.literals)
            repeats = variables[:, 1:] == variables[:, :-1]
            if not repeats.any():
                yield terms
                continue
            rows = repeats.any(axis=1)
            yield terms.take(~rows)
            repeated = variables[rows, repeats[rows].argmax(axis=1)]
            again.extend(_by_state(terms.take(rows), repeated, space))
        pending = by_arity(again)


def _by_state(terms: Terms, variable: Ints, space: Problem) -> Iterator[Terms]:
    copy_of = owners(space.sizes[variable])
    slot = ranges(space.offsets[variable], space.sizes[variable]).astype(np.int32)[:, None]
    copies = terms.take(copy_of)
    about = space.variables_of(copies.literals) == variable[copy_of, None]
    fits = ((slots_of(copies.literals) == slot) != (copies.literals < 0)) | ~about
    rows = fits.all(axis=1)
    copies = copies.with_literals(np.where(about, slot, copies.literals)).take(rows)
    yield from _keeping(copies, ~about[rows] | (about[rows].cumsum(axis=1) == 1))


def _binary_slots(space: Problem) -> tuple[Ints, Ints]:
    first = space.offsets[:-1][space.sizes == 2].astype(np.int32)
    return first, first + 1


def positive_binaries(many: Iterable[Terms], space: Problem) -> Iterator[Terms]:
    """On a two-state variable, write "not this state" as "the other state"."""
    first, second = _binary_slots(space)
    slots = np.arange(len(space.unary), dtype=np.int32)
    spelling = np.concatenate([slots, ~slots[::-1]])
    spelling[~first], spelling[~second] = second, first
    for terms in many:
        yield terms.with_literals(spelling[terms.literals]) if (terms.literals < 0).any() else terms


def polynomial_pairs(many: Iterable[Terms], space: Problem) -> Iterator[Terms]:
    """Use (not a)·b = b - a·b to give each soft pair one spelling, so that pairs on the same states can merge."""
    first, second = _binary_slots(space)
    slots = np.arange(len(space.unary), dtype=np.int32)
    spelling = np.concatenate([slots, slots[::-1]])
    spelling[first] = second
    for terms in many:
        if terms.arity == 2:
            for side in (0, 1):
                wanted = spelling[terms.literals[:, side]]
                flipped = wanted != terms.literals[:, side]
                if flipped.any():
                    alone = terms.take(flipped)
                    yield alone.with_literals(alone.literals[:, 1 - side, None])
                    literals = terms.literals.copy()
                    literals[:, side] = wanted
                    terms = Terms(literals, np.where(flipped, -terms.weights, terms.weights), terms.tags)
        yield terms


def group_rows(rows: Ints) -> tuple[Ints, Ints]:
    """An order that brings equal rows together, and where in it each run of equal rows starts."""
    low = int(rows.min())
    bits = max(1, (int(rows.max()) - low).bit_length())
    words = []
    for first in range(0, rows.shape[1], 63 // bits):
        word = np.zeros(len(rows), np.int64)
        for column in rows[:, first : first + 63 // bits].T:
            word <<= bits
            word += column
            word -= low
        words.append(word)
    order = np.argsort(words[0], kind="stable") if len(words) == 1 else np.lexsort(words[::-1])
    fresh = np.zeros(len(rows), bool)
    fresh[0] = True
    for word in words:
        ordered = word[order]
        fresh[1:] |= ordered[1:] != ordered[:-1]
    return order, np.flatnonzero(fresh)


def merge(terms: Terms) -> Terms:
    """Add up the terms that have the same literals, and drop those that cancel."""
    order, starts = group_rows(terms.literals)
    weights = terms.weights[order]
    if len(starts) < len(order):
        weights, order = np.add.reduceat(weights, starts), order[starts]
    merged = Terms(np.take(terms.literals, order, axis=0), weights)
    matters = np.abs(weights) > 1e-12
    return merged if matters.all() else merged.take(matters)
