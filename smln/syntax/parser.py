"""Text to a syntax tree, one statement at a time, so that one mistake gives one error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lark import Lark, UnexpectedInput

import smln.grammar
from smln.errors import Diagnostic, ProgramError, Source, Span
from smln.limits import MAX_PROGRAM_BYTES
from smln.syntax import ast
from smln.syntax.build import Builder
from smln.syntax.mistakes import describe, starts_statement

_PIECES = re.compile(
    r"""(?P<comment>(?:\#|//)[^\n]*) | (?P<stop>\.(?![0-9]))
      | "(?:[^"\\\n]|\\.)*" | `[^`\n]*` | '[^'\n]*' | \w+ | \S""",
    re.VERBOSE,
)
_DEFINED = re.compile(r"(?:@\w+(?:\([^)]*\))?\s*|\w+:\s+|const\s+|function\s+)*`?((?<=`)[^`]+|\w+)")


@cache
def _lark() -> Lark:
    grammar = Path(smln.grammar.__file__).with_name("smln.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["statement", "value"], propagate_positions=True)


def _statement_ranges(source: Source, comments: list[Span]) -> Iterator[tuple[int, int]]:
    start, end = None, 0
    for piece in _PIECES.finditer(source.text):
        if piece.lastgroup == "comment":
            comments.append(Span(source, *piece.span()))
            continue
        start, end = piece.start() if start is None else start, piece.end()
        if piece.lastgroup == "stop":
            yield start, end
            start = None
    if start is not None:
        yield start, end


def _parse_range(source: Source, start: int, end: int, rule: str) -> ast.Node:
    # A TextSlice would count the lines before each statement anew, which is quadratic.
    tree = _lark().parse(source.text[start:end], start=rule)
    node: ast.Node = Builder(source, start).build(tree)
    return node


def parse(source: Source) -> tuple[ast.Program, list[Diagnostic]]:
    """The statements that parse, and an error for each that does not."""
    statements, mistakes = [], []
    broken: set[str] = set()
    comments: list[Span] = []
    for start, end in _statement_ranges(source, comments):
        while start < end:
            try:
                statement = _parse_range(source, start, end, "statement")
                assert isinstance(statement, ast.Statement)
                statements.append(statement)
                break
            except UnexpectedInput as error:
                mistakes.append(describe(error, Span(source, start, end)))
                resume = starts_statement(error, Span(source, start, end)) or end
            except ProgramError as error:
                mistakes.extend(error.diagnostics)
                resume = end
            broken.update(found.groups() if (found := _DEFINED.match(source.text, start, end)) else ())
            start = resume
    return ast.Program(tuple(statements), tuple(comments), frozenset(broken)), mistakes


def parse_value(source: Source) -> ast.Node:
    """One expression, such as `--set` gives."""
    try:
        return _parse_range(source, 0, len(source.text), "value")
    except UnexpectedInput as error:
        raise ProgramError(describe(error, Span(source, 0, len(source.text)))) from None


def read_source(path: Path, *cited: Span) -> Source:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PROGRAM_BYTES + 1)
        if len(content) <= MAX_PROGRAM_BYTES:
            return Source(str(path), content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n"))
        cause, hint = f"it is larger than {MAX_PROGRAM_BYTES:,} bytes", "move the facts to a CSV file"
    except OSError as error:
        cause, hint = (error.strerror or str(error)).lower(), None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause, hint = f"line {line} is not UTF-8", "save the file as UTF-8"
    raise ProgramError(Diagnostic("unreadable-program", f"cannot read {path}: {cause}", cited, hint))


def parse_with_includes(source: Source) -> tuple[ast.Program, list[Diagnostic]]:
    """A program and all that it includes. Each file is read once, so includes may overlap or form a cycle."""
    sources, seen = [source], {Path(source.name).resolve()}
    statements: list[ast.Statement] = []
    comments: list[Span] = []
    broken: set[str] = set()
    mistakes = []
    for each in sources:
        program, found = parse(each)
        statements += program.statements
        comments += program.comments
        broken |= program.broken
        mistakes += found
        for include in (s.content for s in program.statements if isinstance(s.content, ast.Include)):
            path = Path(each.name).parent / include.path
            if path.resolve() not in seen:
                seen.add(path.resolve())
                try:
                    sources.append(read_source(path, include.span))
                except ProgramError as error:
                    mistakes += error.diagnostics
    return ast.Program(tuple(statements), tuple(comments), frozenset(broken)), mistakes
