"""Finds the functional dependencies that a dirty table all but satisfies.

A dependency must beat chance, and its exceptions must look like errors: scattered, and no more common than the
other rules show errors in its columns to be. Many that pass only repeat another, and those are left out.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from smln.arrays import Ints
from smln.starters.agreement import Agreement
from smln.starters.search import Found, Search

_MOST_BLOCS = 0.2
_MOST_SPARED = 0.25
_MANY_STRAYS = 0.25
_STRONG = 0.5  # gain
_RARE = 0.03  # an error rate that needs no other sign of dirt
_COMMON = 0.2  # one that needs some
_SAME, _NEAR, _ALIKE = 1.3, 1.75, 2.5  # ratios between error rates
_TELLING = 0.1  # rows that match on a column with less chance of it are probably about one thing
_WORTH_A_LOOK = 0.6  # the agreement of a doubtful rule


@dataclass(frozen=True)
class _Dirt:
    errors: float = 0
    swaps: float = 0  # the gain that is lost to values of other groups, which is also how a mere habit shows


def _by_left(found: Iterable[Found]) -> dict[tuple[int, ...], list[Found]]:
    rules = defaultdict(list)
    for each in found:
        rules[each.left].append(each)
    return rules


def _plausible(found: Sequence[Found]) -> list[Found]:
    """A column's best rule bounds its errors, and a true rule fails only through errors on one side or the other."""
    least: dict[int, float] = {}
    for each in found:
        least[each.right] = min(each.agreement.errors, least.get(each.right, 1))
    return [
        each
        for each in found
        if each.agreement.errors <= 2 * (least[each.right] + least.get(each.left[0], least[each.right]))
    ]


def _is_scattered(seen: Agreement) -> bool:
    """Values that belong nowhere pass for typos only if no group is spared them: else some groups just vary."""
    varies = seen.strays >= _MANY_STRAYS and seen.spared > _MOST_SPARED and seen.errors > _RARE
    return seen.blocs <= _MOST_BLOCS and not varies


def _stands_alone(seen: Agreement, is_amount: bool) -> bool:
    """Exceptions are rare, or many are values that belong nowhere. An unusual amount is no sign of an error."""
    if is_amount or not _is_scattered(seen):
        return seen.support == 1
    most = _COMMON if seen.strays >= _MANY_STRAYS else _RARE
    return seen.errors <= most and seen.gain >= (1 - most) ** 2


def _dirt(company: Sequence[Agreement]) -> _Dirt:
    """What rules with one left side vouch for: as much dirt as three telling columns show, or else as all columns do,
    as they would if the left side had errors."""
    strong = [each for each in company if each.gain >= _STRONG]
    telling = [each for each in strong if each.chance < _TELLING]
    even = [each for each in strong if _is_scattered(each) and each.errors <= _COMMON]
    if len(telling) >= 3:
        dirt = _Dirt(sorted(each.errors for each in telling)[-3], sorted(1 - each.gain for each in telling)[-3])
    elif len(even) >= 2 and any(each.chance < _TELLING for each in even):
        dirt = _Dirt(min(each.errors for each in strong), min(1 - each.gain for each in even))
    else:
        return _Dirt()
    return dirt if dirt.errors <= _COMMON else _Dirt()


def _is_firm(rule: Found, dirt: _Dirt, amounts: Collection[int]) -> bool:
    seen, is_amount = rule.agreement, rule.right in amounts
    in_company = (
        seen.blocs <= _MOST_BLOCS
        and seen.errors <= (_SAME if is_amount else _ALIKE) * dirt.errors
        and 1 - seen.gain <= max(_COMMON, _NEAR * dirt.swaps)
    )
    return in_company or _stands_alone(seen, is_amount)


def _judged(found: Sequence[Found], amounts: Collection[int]) -> list[Found]:
    """Errors that break a rule also break its converse, so the dirt that one vouches for counts for both."""
    dirt = {
        left: _dirt([each.agreement for each in rules if each.right not in amounts])
        for left, rules in _by_left(found).items()
    }
    firm = {(each.left, each.right) for each in found if _is_firm(each, dirt[each.left], amounts)}

    def is_firm(rule: Found) -> bool:
        has_converse = ((rule.right,), rule.left[0]) in firm and _is_scattered(rule.agreement)
        return (rule.left, rule.right) in firm or (has_converse and _is_firm(rule, dirt[rule.right,], amounts))

    return [replace(each, is_doubtful=not is_firm(each)) for each in found]


def _without_echoes(found: Sequence[Found], search: Search) -> Iterator[Found]:
    """One column speaks for each kind of thing, and its cleanest synonym guards it.

    The speaker determines most, or else comes first in the file. A column that it determines keeps only the rules
    that hold between different things.
    """
    rules = {left: group for (left,), group in _by_left(found).items()}
    rights = {left: {each.right for each in group} for left, group in rules.items()}
    speakers: list[int] = []
    for left in sorted(rules, key=lambda left: (-len(rules[left]), left)):
        speaker = next((each for each in speakers if left in rights[each]), None)
        if speaker is None:
            speakers.append(left)
            yield from rules[left]
            guards = [each for other in rights[left] for each in rules.get(other, ()) if each.right == left]
            if guards:
                yield from rules[min(guards, key=lambda each: (each.agreement.errors, each.left)).left[0]]
        elif speaker not in rights[left]:
            yield from (each for each in rules[left] if search.holds_between(speaker, each))


def _singles(firm: Sequence[Found], composites: Collection[int], search: Search) -> list[Found]:
    plain = [each for each in firm if each.left[0] not in composites and each.right not in composites]
    return list(dict.fromkeys(_without_echoes(plain, search)))


def _is_composite(double: Found, firm: Sequence[Found]) -> bool:
    """Whether the right side merely joins the two on the left, and determines only what one of them does."""
    says = {at: {each.right for each in firm if each.left == (at,)} for at in (*double.left, double.right)}
    more = says[double.right] - {*double.left}
    return bool(more) and any(at in says[double.right] and more <= says[at] for at in double.left)


def _doubles(singles: Sequence[Found], amounts: Collection[int], search: Search) -> list[Found]:
    """For each column that no single one determines, the pair with the fewest values."""
    things = {left: {left, *(each.right for each in rules)} for (left,), rules in _by_left(singles).items()}
    judged = [
        replace(each, is_doubtful=not _stands_alone(each.agreement, each.right in amounts))
        for each in search.doubles(set(range(len(search.counts))) - {each.right for each in singles})
        if all(search.holds_between(at, each) for at in things if {*each.left} <= things[at] and at != each.right)
    ]
    close = [each for each in judged if not each.is_doubtful or each.agreement.errors <= _RARE]
    close.sort(key=lambda each: -math.prod(search.counts[at] for at in each.left))
    simplest = {each.right: each for each in close}
    # Two effects of one cause predict each other, which is no rule.
    firm = {each.right: each for each in close if not each.is_doubtful and not simplest.keys() & {*each.left}}
    return list((simplest | firm).values())


def _narrowed(singles: Sequence[Found], search: Search) -> list[Found]:
    """Only a column's best rule is tried: if that needs no second column, then none does."""
    best = {each.right: each for each in sorted(singles, key=lambda each: -each.agreement.errors)}
    tried = [search.narrowed(each) for each in best.values() if each.agreement.support < 1]
    return [each for each in tried if len(each.left) > 1]


def _worth_a_look(doubtful: Iterable[Found]) -> list[Found]:
    """For each column, the rule that predicts most rows."""
    close = [each for each in doubtful if min(each.agreement.gain, each.agreement.observed) >= _WORTH_A_LOOK]
    close.sort(key=lambda each: each.repeating * each.agreement.observed)
    return list({each.right: each for each in close}.values())


def discover(table: Ints, amounts: Collection[int]) -> list[Found]:
    """Left sides of one column, and of two where no single one will do. `table` holds codes, in a shuffled order."""
    search = Search(table, amounts)
    judged = _judged(_plausible([*search.singles()]), amounts)
    firm = [each for each in judged if not each.is_doubtful]
    singles = _singles(firm, (), search)
    doubles = _narrowed(singles, search) + _doubles(singles, amounts, search)
    composites = {each.right for each in doubles if not each.is_doubtful and _is_composite(each, firm)}
    singles = _singles(firm, composites, search)
    # Two things may well share a description, so a key does not follow from what it determines.
    said = {(each.left[0], each.right) for each in singles}
    doubles = [each for each in doubles if not all((each.right, at) in said for at in each.left)]
    paired = {each.right for each in doubles}
    found = [each for each in singles if each.right not in paired] + doubles
    explained = {each.right for each in found}
    return found + _worth_a_look(each for each in judged if each.is_doubtful and each.right not in explained)


def is_disputed(found: Sequence[Found]) -> bool:
    """Whether the rows are rival accounts, as of sources that copy each other, so that a majority may be wrong."""
    seen = [each.agreement for each in found]
    rival = sum(each.errors * min(each.strays, each.seconded) for each in seen)
    return any(each.errors > _COMMON for each in seen) and rival > 2 / 3 * sum(each.errors for each in seen)
