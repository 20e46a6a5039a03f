"""A changed cell, as `old -> new` with the difference in view."""

from __future__ import annotations

import re

from rapidfuzz.distance import Postfix, Prefix

from smln.cli.display import Styled, printable

_WHOLE = 24  # characters; a longer value is cut down to the difference and its surroundings
_AROUND, _DIFFERING = 8, 16


def change(old: str | None, new: str | None) -> Styled:
    before, after = _visible(old), _visible(new)
    start = Prefix.similarity(before, after)
    end = Postfix.similarity(before[start:], after[start:])
    cut = max(len(before), len(after)) > _WHOLE
    return Styled(
        (*_marked(before, start, end, cut, "red"), (" -> ", "dim"), *_marked(after, start, end, cut, "green"))
    )


def _visible(text: str | None) -> str:
    """Stray white space is often what changed, so it gets quotes and escapes."""
    if not text:
        return ""
    escaped = printable(text.replace("\n", r"\n").replace("\r", r"\r").replace("\t", r"\t"))
    return escaped if text == " ".join(text.split()) else f'"{escaped}"'


def _marked(text: str, start: int, end: int, cut: bool, colour: str) -> list[tuple[str, str]]:
    if not text:
        return [("(empty)", "dim")]
    head, middle, tail = text[:start], text[start : len(text) - end], text[len(text) - end :]
    if cut:
        head = re.sub(rf"^.{{4,}}(.{{{_AROUND}}})$", r"...\1", head)
        if len(middle) > _DIFFERING:
            middle, tail = middle[:_DIFFERING], "..."
        tail = re.sub(rf"^(.{{{_AROUND}}}).{{4,}}$", r"\1...", tail)
    return [(head, ""), (middle, f"bold {colour}"), (tail, "")]


def short_rules(rules: str) -> str:
    """`a.ddl:3; a.ddl:7` as `lines 3, 7`."""
    places = [re.fullmatch(r"(.+):(\d+)", rule) for rule in rules.split("; ")]
    found = [place for place in places if place]
    if len(found) < len(places) or len({place[1] for place in found}) > 1:
        return rules
    return f"line{'s' * (len(found) > 1)} {', '.join(place[2] for place in found)}"
