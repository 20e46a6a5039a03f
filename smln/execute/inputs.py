"""Finds each relation's input, and loads it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from smln.errors import Diagnostic, InputError, did_you_mean
from smln.execute.workspace import Workspace
from smln.io.keep import load_kept
from smln.io.read import find_input, load_table
from smln.lower.core import Core, Load
from smln.plan.queries import query


def locate_inputs(core: Core, given: Mapping[str, object], *, has_model: bool) -> dict[str, object]:
    """A path or a table for each relation that has one. Every missing or unwanted input is reported at once."""
    optional = core.examples if has_model else set()
    relations = {load.relation.name: load.relation for load in core.loads}
    mistakes = []
    for name in sorted(given.keys() - relations.keys()):
        if name in core.tables:
            hint = "put `@input(...)` on its declaration to add a file's rows to those, or remove its facts and rules"
            mistakes.append(Diagnostic("unknown-input", f"`{name}` comes from facts or rules, not a file", hint=hint))
        else:
            hint = did_you_mean(name, relations) or f"its inputs are {', '.join(relations) or 'none'}"
            mistakes.append(Diagnostic("unknown-input", f"the program has no input `{name}`", hint=hint))
    sources: dict[str, object] = {}
    for name, relation in relations.items():
        source = given[name] if name in given else relation.path or find_input(core.folder, name)
        if name in optional and name not in given and not (isinstance(source, Path) and source.exists()):
            continue
        if source is not None:
            sources[name] = Path(source).expanduser() if isinstance(source, str | os.PathLike) else source
        elif not relation.random:
            hint = f'give `--input {name}=FILE`, write `@input("FILE")`, or save {core.folder / "input" / name}.csv'
            mistakes.append(Diagnostic("missing-input", f"`{name}` has no rule, fact or file", (relation.span,), hint))
    if mistakes:
        raise InputError(*mistakes)
    return sources


def load(step: Load, work: Workspace) -> None:
    relation, columns = step.relation, work.plan.tables[step.table].columns
    if relation.name not in work.sources:
        work.create(step.table, query(step.table, [], work.plan.tables).sql)
        return
    source = work.sources[relation.name]
    if step.keep:
        work.kept[step.table], work.row_counts[step.table] = load_kept(
            work.engine, step.table, columns, source, relation.options, work.planar.admit
        )
        return
    declared = [column for column in columns if column.name != "$row"]
    work.row_counts[step.table] = load_table(
        work.engine,
        step.table,
        relation.name,
        declared,
        source,
        relation.options,
        numbered=relation.random,
        witness=work.planar.admit,
    )
