"""`smln compile`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import smln
from smln.cli import display, options
from smln.emit.stages import STAGES


@click.command("compile")
@options.program
@click.option("--emit", type=click.Choice([*STAGES, "graph"]), default="plan", help="What to print. Default: plan.")
@options.inputs
@options.resources
def command(program: str, constants: dict[str, str], evidence: str | None, emit: str, **settings: Any) -> None:
    """Print a stage of the compiler. `graph` reads the data."""
    compiled = smln.compile(Path(program), constants, evidence=evidence)
    display.show_diagnostics(compiled.warnings)
    if emit in STAGES:
        lines = STAGES[emit](compiled)
    else:
        from smln.api import graphs
        from smln.emit.graph import show_graph

        lines = show_graph(graphs(compiled, **options.given(settings)))
    for line in lines:
        click.echo(line)
