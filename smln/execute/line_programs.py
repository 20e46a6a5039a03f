"""DDlog's line-based functions: programs that read a row from each line, and print rows."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from smln.errors import Diagnostic, InputError
from smln.io.cells import shown
from smln.io.objects import to_json
from smln.schema import Column, UserFunction

Row: TypeAlias = tuple[Any, ...]

_ESCAPED = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}
_ESCAPES = str.maketrans({character: "\\" + letter for letter, character in _ESCAPED.items()})
_ESCAPE = re.compile(r"\\(.)")
_STDERR_LINES = 10


class ProgramFailure(Exception):
    """A program exited with an error, or printed something other than its rows."""


def run_program(function: UserFunction, columns: Sequence[Column], rows: Sequence[Row]) -> list[Any]:
    """What the program prints for these rows: a tuple for each line, or in the `json` protocol a dict."""
    if not rows:
        return []
    lines = "".join(_encode(function, row) + "\n" for row in rows).encode()
    try:
        done = subprocess.run(_command(function), input=lines, capture_output=True, cwd=function.folder, check=False)
    except (OSError, ValueError) as error:
        message = f"cannot run {function.implementation!r} for `{function.name}`: {error}"
        hint = f"a program is looked for in {function.folder}; unless it is a .py file, it must be executable"
        raise InputError(Diagnostic("missing-function", message, (function.span,), hint)) from None
    if done.returncode:
        ending = f"exited with status {done.returncode}" if done.returncode > 0 else f"got signal {-done.returncode}"
        tail = done.stderr.decode(errors="replace").splitlines()[-_STDERR_LINES:]
        raise ProgramFailure("\n    ".join([f"{function.implementation} {ending}", *(line[:300] for line in tail)]))
    # An empty line is a row only where it can be one: a single empty cell of `tsv`.
    keeps_empty = function.protocol == "tsv" and len(columns) == 1
    return [_decode(function, line) for line in done.stdout.splitlines() if line or keeps_empty]


def blame(
    attempt: Callable[[Sequence[Row]], None], rows: Sequence[Row], failure: ProgramFailure
) -> tuple[Row | None, str]:
    """Find a row that fails alone, by halving. Programs buffer their input, so how far one read says nothing."""
    while len(rows) > 1:
        middle = len(rows) // 2
        for half in (rows[:middle], rows[middle:]):
            try:
                attempt(half)
            except ProgramFailure as error:
                rows, failure = half, error
                break
        else:
            return None, f"{failure}\n  It fails on {len(rows)} rows together, from {shown(rows[0])} on."
    return rows[0] if rows else None, str(failure)


def _command(function: UserFunction) -> list[str]:
    program, *arguments = shlex.split(function.implementation or "")
    local = (function.folder / program).absolute()
    if program.endswith(".py"):
        local.stat()  # a missing file is no row's fault
        return [sys.executable, "-X", "utf8", str(local), *arguments]
    return [str(local) if local.is_file() else program, *arguments]


def _encode(function: UserFunction, row: Row) -> str:
    if function.protocol == "json":
        return to_json({parameter.name: value for parameter, value in zip(function.parameters, row, strict=True)})
    if function.protocol == "tsj":
        return "\t".join(map(to_json, row))
    return "\t".join("\\N" if value is None else _postgres_text(value).translate(_ESCAPES) for value in row)


def _postgres_text(value: object) -> str:
    if isinstance(value, bool):
        return "t" if value else "f"
    if isinstance(value, list):
        return "{" + ",".join(map(_postgres_item, value)) + "}"
    return str(value)


def _postgres_item(value: object) -> str:
    if value is None:
        return "NULL"
    text = _postgres_text(value)
    if text.upper() in ("", "NULL") or re.search(r"""[\s{}\[\](),"'\\]""", text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text


def _decode(function: UserFunction, data: bytes) -> Any:
    try:
        line = data.decode()
        if function.protocol == "json":
            return json.loads(line)
        return tuple(map(json.loads if function.protocol == "tsj" else _unescaped, line.split("\t")))
    except ValueError:
        printed = shown(data.decode(errors="replace"))
        raise ProgramFailure(f"it printed {printed}, which is not a line of {function.protocol} in UTF-8") from None


def _unescaped(cell: str) -> str | None:
    if "\\" not in cell:
        return cell
    return None if cell == "\\N" else _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), cell)
