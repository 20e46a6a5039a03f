"""`smln check`."""

from __future__ import annotations

from pathlib import Path

import click

import smln
from smln.cli import display, options


@click.command("check")
@options.program
@options.quiet
def command(program: str, constants: dict[str, str], evidence: str | None, quiet: bool) -> None:
    """Report a program's mistakes. Reads no table and runs no user function."""
    compiled = smln.compile(Path(program), constants, evidence=evidence)
    display.show_diagnostics(compiled.warnings)
    if not quiet:
        warnings = f", {display.counted(len(compiled.warnings), 'warning')}" if compiled.warnings else ""
        click.echo(f"{program}: no errors{warnings}.")
