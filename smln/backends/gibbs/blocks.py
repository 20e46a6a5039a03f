"""Chooses sets of variables that are narrow enough to be drawn together, exactly, given the rest.

Each variable of a block has a *bucket*: a table over its own state (fastest) and those of its *separator*, the later
variables that it depends on once the earlier ones are summed out. A bucket adds up its *inputs*, which are factors and
the messages of earlier buckets. A *map* gives, for each entry of the bucket, the place to read in an input.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Ints, starts_of
from smln.backends.gibbs.tables import Factors
from smln.jit import inline, kernel


class Block(NamedTuple):
    variables: Ints  # of each bucket, in order of elimination
    inside: Bools  # of each variable
    separators: Ints  # a row for each bucket, ended by -1
    entry_starts: Ints
    input_starts: Ints
    inputs: Ints  # a factor, or ~bucket
    map_starts: Ints  # an empty map marks a factor that has no other variable in the block
    maps: Ints


class TooLarge(Exception):
    """The blocks would take too much memory, or the weights are too heavy for them."""


def nanoseconds(block: Block) -> int:
    """Roughly, to draw the block once."""
    return int(8 * block.entry_starts[-1] + len(block.maps) + 30 * len(block.variables) + 15 * len(block.inputs))


@kernel
def outside_in(factors: Factors, seeds: Ints) -> Ints:
    """Breadth-first from the first seed in each component, reversed. This order keeps trees and rings narrow."""
    order, done, end = np.empty(len(seeds), np.int64), 0, 0
    seen, crossed = np.zeros(len(seeds), np.bool_), np.zeros(len(factors.link_starts), np.bool_)
    for seed in seeds:
        if not seen[seed]:
            seen[seed], order[end], end = True, seed, end + 1
        while done < end:
            for entry in range(factors.variable_starts[order[done]], factors.variable_starts[order[done] + 1]):
                factor = factors.link_factors[factors.variable_links[entry]]
                if not crossed[factor]:
                    crossed[factor] = True
                    for link in range(factors.link_starts[factor], factors.link_starts[factor + 1]):
                        other = factors.link_variables[link]
                        if not seen[other]:
                            seen[other], order[end], end = True, other, end + 1
            done += 1
    return order[::-1].copy()


@kernel
def _grow(factors: Factors, order: Ints, limit: int, separators: Ints, entries: Ints, homes: Ints) -> None:
    """Take each variable in turn, to be summed out last, unless that makes a bucket too large.

    It joins the separator of every bucket from its factors' homes upwards. A bucket's parent is first in its separator.
    """
    marks, widths, path = np.full(len(entries), -1), np.zeros(len(entries), np.int64), np.empty(len(entries), np.int64)
    for variable in order:
        size, length, fits = factors.offsets[variable + 1] - factors.offsets[variable], 0, True
        first, end = factors.variable_starts[variable], factors.variable_starts[variable + 1]
        for entry in range(first, end):
            bucket = homes[factors.link_factors[factors.variable_links[entry]]]
            while fits and bucket >= 0 and marks[bucket] != variable:
                marks[bucket], path[length], length = variable, bucket, length + 1
                fits, bucket = entries[bucket] * size <= limit, separators[bucket, 0]
        if fits:
            entries[variable] = size
            for step in range(length):
                separators[path[step], widths[path[step]]] = variable
                widths[path[step]] += 1
                entries[path[step]] *= size
            for entry in range(first, end):
                factor = factors.link_factors[factors.variable_links[entry]]
                if homes[factor] < 0:
                    homes[factor] = variable


@inline
def _size(factors: Factors, variable: int) -> int:
    return factors.offsets[variable + 1] - factors.offsets[variable]  # type: ignore[no-any-return]


@kernel
def _fill_maps(factors: Factors, block: Block) -> None:
    strides = np.zeros(len(block.inside), np.int64)
    for bucket in range(len(block.variables)):
        strides[block.variables[bucket]], stride = 1, _size(factors, block.variables[bucket])
        for other in block.separators[bucket]:
            if other >= 0:
                strides[other], stride = stride, stride * _size(factors, other)
        for index in range(block.input_starts[bucket], block.input_starts[bucket + 1]):
            source, places = block.inputs[index], block.maps[block.map_starts[index] : block.map_starts[index + 1]]
            if source < 0:
                stride = 1
                for other in block.separators[~source]:
                    if other >= 0:
                        for entry in range(len(places)):
                            places[entry] += entry // strides[other] % _size(factors, other) * stride
                        stride *= _size(factors, other)
                continue
            for link in range(factors.link_starts[source], factors.link_starts[source + 1]):
                other = factors.link_variables[link]
                for entry in range(len(places) if block.inside[other] else 0):
                    state = entry // strides[other] % _size(factors, other)
                    places[entry] += factors.steps[factors.step_starts[link] + state]


def _grown(factors: Factors, order: Ints, limit: int) -> tuple[Ints, Ints, Ints]:
    """(each variable's separator, the size of its bucket or 0 if it is left out, each factor's variable or -1)."""
    count = len(factors.components)
    separators, entries = np.full((count, limit.bit_length()), -1, np.int32), np.zeros(count, np.int64)
    homes = np.full(len(factors.link_starts) - 1, -1)
    _grow(factors, order, limit, separators, entries, homes)
    return separators, entries, homes


def bucket_sizes(factors: Factors, order: Ints, limit: int) -> Ints:
    """For each variable, in the block that `block_of` would make: 0 if it is left out."""
    return _grown(factors, order, limit)[1]


def block_of(factors: Factors, order: Ints, limit: int, room: int) -> Block:
    """As many of these variables as fit in buckets of `limit` entries. Its maps may have `room` entries."""
    separators, entries, homes = _grown(factors, order, limit)
    inside = entries > 0
    variables = order[inside[order]]
    bucket_of, separators = np.zeros(len(entries), np.int64), separators[variables]
    bucket_of[variables] = np.arange(len(variables))
    touched, children = np.flatnonzero(homes >= 0), np.flatnonzero(separators[:, 0] >= 0)
    shared = np.bincount(factors.link_factors[inside[factors.link_variables]], minlength=len(homes))[touched] > 1
    readers = np.r_[homes[touched], separators[children, 0]]
    lengths = entries[readers] * np.r_[shared, np.ones(len(children), bool)]
    if lengths.sum() > room:
        raise TooLarge
    by_bucket = np.argsort(bucket_of[readers], kind="stable")
    block = Block(
        variables,
        inside,
        separators,
        starts_of(entries[variables]),
        starts_of(np.bincount(bucket_of[readers], minlength=len(variables))),
        np.r_[touched, ~children][by_bucket],
        starts_of(lengths[by_bucket]),
        np.zeros(lengths.sum(), np.uint32),
    )
    _fill_maps(factors, block)
    return block
