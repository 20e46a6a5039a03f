"""A short account of a run's results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from smln.cli.display import counted, show_table

if TYPE_CHECKING:
    from smln.result import Result

_ROWS_SHOWN = 5


def show_summary(result: Result) -> None:
    for name, table in result.items():
        count, rows = len(table), table.highlights(_ROWS_SHOWN)
        if table.kept:
            continue  # its changes say more
        if rows or not count:
            more = f", {table.highlight.words if table.highlight else f'the first {len(rows)}'}"
            more *= count > len(rows) or bool(table.highlight and count > 1)
            show_table(f"{name}: {counted(count, 'row')}{more}", table.columns, (row.values() for row in rows))
            click.echo()
    summary = result.summary
    if summary["rules"]:
        rules = ", ".join(f"{rule['factors']:,} from {rule['rule']}" for rule in summary["rules"][:8])
        rules += ", ..." * (len(summary["rules"]) > 8)
        click.echo(f"{counted(summary['variables'], 'variable')}, {counted(summary['factors'], 'factor')} ({rules}).")
    if summary["backends"]:
        shares = ", ".join(
            f"{name} answered {counted(count, 'variable')}" for name, count in summary["backends"].items()
        )
        click.echo(f"Backends: {shares}.{_quality(summary)}")


def _quality(summary: dict[str, Any]) -> str:
    if "optimal" in summary:
        bound = "" if summary["bound"] is None else f"; no world scores above {summary['bound']:.10g}"
        return f" Score {summary['objective']:.10g}" + (", proved best." if summary["optimal"] else f"{bound}.")
    if "updates" not in summary:
        return ""
    measures = {"R-hat": summary["max_r_hat"], "standard error": summary["max_std_error"]}
    stated = (f"{name} {'unknown' if value is None else f'at most {value:.3g}'}" for name, value in measures.items())
    return f" Sampled with {' and '.join(stated)}."
