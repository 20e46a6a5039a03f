"""`smln completion`."""

from __future__ import annotations

import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes smln's commands in a shell.

    For bash, add `eval "$(smln completion bash)"` to ~/.bashrc.
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(context.find_root().command, {}, "smln", "_SMLN_COMPLETE").source())
