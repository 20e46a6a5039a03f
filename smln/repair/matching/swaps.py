"""Values in each other's columns, such as a surname typed as the first name.

A rule speaks of the true values. So where its own matches show that two of the columns that it compares with `~` get
swapped, it is also tried with those of one row swapped back.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from smln.arrays import Ints
from smln.repair.cells import NULL, Comparison, Dictionary, Field, PairRule
from smln.repair.matching.evidence import MOVED, Column

_FEWEST_SWAPS = 5
_LEAST_SHARE = 0.005  # of the candidates

Swap = frozenset[str]  # the names of two columns of the left table


def swaps_seen(columns: Sequence[Column], levels: Ints) -> set[Swap]:
    moved, least = levels == MOVED, max(_FEWEST_SWAPS, _LEAST_SHARE * levels.shape[1])
    return {
        frozenset((columns[i].left.name, columns[j].left.name))
        for i, j in combinations(range(len(columns)), 2)
        if np.count_nonzero(moved[i] & moved[j]) >= least
    }


def swapped(rule: PairRule, fields: Sequence[Field], swaps: set[Swap]) -> Iterator[tuple[PairRule, list[Field]]]:
    """The rule once for each swap that concerns it, with the fields that it then needs."""
    if rule.strength.hard or rule.strength.weight is not None:  # these mean exactly what they say
        return
    for first, second in combinations([each for each in rule.comparisons if each.operator == "~"], 2):
        if frozenset((fields[first.left].name, fields[second.left].name)) in swaps:
            count = len(fields)
            crossed = (
                Comparison(count, count + 1, "~", first.amount),
                Comparison(count + 2, count + 3, "~", second.amount),
            )
            kept = (each for each in rule.comparisons if each not in (first, second))
            added = _on_one_dictionary([fields[i] for i in (first.left, second.right, second.left, first.right)])
            yield replace(rule, comparisons=(*crossed, *kept)), [*fields, *added]


def _on_one_dictionary(fields: Sequence[Field]) -> Iterator[Field]:
    dictionaries = list(dict.fromkeys(field.values for field in fields))
    texts, codes = np.unique(np.concatenate([each.texts for each in dictionaries]), return_inverse=True)
    merged = Dictionary(texts, np.ones(len(texts), bool), None)
    recoded = np.split(codes, np.cumsum([len(each.texts) for each in dictionaries[:-1]], dtype=int))
    for field in fields:
        new_codes = np.append(recoded[dictionaries.index(field.values)], NULL).astype(np.int32)
        yield replace(field, codes=new_codes[field.codes], values=merged)
