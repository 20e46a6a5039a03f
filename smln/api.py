"""Running a program: the whole pipeline, top to bottom."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from smln.backends.registry import load_backend
from smln.compiler import Compiled
from smln.engines.embedded import DuckDB
from smln.errors import Diagnostic, InputError, NoAnswerError, did_you_mean
from smln.execute.executor import stages
from smln.execute.inputs import locate_inputs
from smln.execute.report import Report
from smln.execute.stage import Grounded, infer, publish
from smln.execute.workspace import Workspace
from smln.io.folder import check_folder
from smln.loading import compile
from smln.plan.sql import listed
from smln.progress import Progress, reporting_to
from smln.result import Highlight, Result, Table, file_names
from smln.schema import Value, quote
from smln.settings import Settings

Program: TypeAlias = "str | os.PathLike[str] | Compiled"
Functions: TypeAlias = Mapping[str, Callable[..., Any]]

_LEARNED = Highlight("the largest learned", "WHERE std_error IS NOT NULL ORDER BY abs(weight) DESC, rowid")


def run(
    program: Program,
    inputs: Mapping[str, object] | None = None,
    *,
    constants: Mapping[str, Value] | None = None,
    functions: Functions | None = None,
    out: str | os.PathLike[str] | None = None,
    format: str = "csv",
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Run a program, given as a path, as text or compiled. With `out`, the results are also written there.

    `inputs` maps relations to paths, data frames, Arrow tables or lists of rows. `settings` are those of `Settings`.
    Raises `ProgramError`, `InputError` or `NoAnswerError`.
    """
    compiled = _compiled(program, constants)
    sources = locate_inputs(compiled.plan.core, {**compiled.tables, **(inputs or {})})
    paths = [source for source in sources.values() if isinstance(source, Path)]
    if out is not None:
        check_folder(Path(out), file_names((each.name for each in compiled.plan.core.outputs), format), paths)
    with _workspace(compiled, Settings(**settings), progress) as work:
        report = Report()
        for stage in stages(work, sources, _declared(functions or {}, compiled)):
            inference = infer(stage, work)
            publish(stage, inference.solution.values, work)
            report.add(stage, inference)
        warnings = [*compiled.warnings, *work.warnings]
        result = Result(work.engine, _tables(work, report), report.summary(work), warnings, paths)
        if out is not None:
            with work.timing("write", f"Writing {out}"):
                result.write(out, format)
    return result


def graphs(
    program: Program,
    inputs: Mapping[str, object] | None = None,
    *,
    constants: Mapping[str, Value] | None = None,
    functions: Functions | None = None,
    **settings: Any,
) -> Iterator[Grounded]:
    """Each stage's factor graph. Every stage but the last is solved, since later ones read its answer."""
    compiled = _compiled(program, constants)
    sources = locate_inputs(compiled.plan.core, {**compiled.tables, **(inputs or {})})
    with _workspace(compiled, Settings(**settings), None) as work:
        for number, stage in enumerate(stages(work, sources, _declared(functions or {}, compiled)), 1):
            yield stage
            if number == len(compiled.plan.core.stages):
                break
            publish(stage, infer(stage, work).solution.values, work)
    work.engine.close()


def _compiled(program: Program, constants: Mapping[str, Value] | None) -> Compiled:
    if not isinstance(program, Compiled):
        return compile(program, constants)
    if constants:
        hint = "give them to `smln.compile`"
        raise InputError(Diagnostic("bad-option", "a compiled program's constants are settled", hint=hint))
    return program


def _declared(functions: Functions, compiled: Compiled) -> Functions:
    for name in sorted(functions.keys() - compiled.typed.functions.keys()):
        hint = did_you_mean(name, compiled.typed.functions) or f"declare it: `function {name} over (...) returns ... .`"
        raise InputError(Diagnostic("unknown-function", f"the program declares no function `{name}`", hint=hint))
    return functions


@contextmanager
def _workspace(compiled: Compiled, settings: Settings, progress: Progress | None) -> Iterator[Workspace]:
    """The engine stays open unless the run fails, because the results live in it."""
    if settings.backend != "auto":
        load_backend(settings.backend)
    work = Workspace(compiled.plan, DuckDB(settings.threads), settings)
    try:
        with reporting_to(progress or Progress()):
            yield work
    except BaseException as error:
        work.engine.close()
        if isinstance(error, MemoryError):
            raise NoAnswerError(Diagnostic("too-large", "there is not enough memory for this run")) from error
        raise


def _tables(work: Workspace, report: Report) -> dict[str, Table]:
    tables = {}
    for relation in work.plan.core.outputs:
        columns, order = listed(column.name for column in relation.columns), "ALL"
        highlight = None
        if relation.random:
            answer = '"$true" AS value' if work.settings.map else '"$probability" AS probability'
            columns, order = f'{columns}, {answer}, "$evidence" AS evidence', '"$row"'
            words = "those found true first" if work.settings.map else "the most probable unknowns first"
            highlight = Highlight(words, 'ORDER BY "$evidence", "$probability" DESC, "$row"')
        tables[relation.name] = Table(work.engine, f"SELECT {columns} FROM {quote(relation.name)}", order, highlight)
    if weights := report.weights_query():
        work.engine.create("$weights", weights)
        tables["weights"] = Table(work.engine, 'SELECT * FROM "$weights"', "rowid", _LEARNED)
    return tables
