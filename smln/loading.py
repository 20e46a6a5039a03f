"""A program in any language that smln reads, compiled."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from smln import compiler
from smln.compiler import Compiled
from smln.errors import Diagnostic, InputError
from smln.schema import Value


def compile(
    program: str | os.PathLike[str],
    constants: Mapping[str, Value] | None = None,
    *,
    evidence: str | os.PathLike[str] | None = None,
) -> Compiled:
    """Compile a file, or a program's text. `evidence` is the file that goes with a UAI model.

    Raises `ProgramError` with all the program's mistakes.
    """
    if os.fspath(program).lower().endswith(".uai"):
        from smln.foreign import uai

        source, tables = uai.translate(Path(program), Path(evidence) if evidence else None)
        return replace(compiler.compile_source(source, constants), tables=tables)
    if evidence:
        hint = "give a `?` relation its labels with `--input NAME=FILE`"
        raise InputError(Diagnostic("bad-option", "`--evidence` goes with a .uai model", hint=hint))
    return compiler.compile(program, constants)
