"""The tables of an `@equivalence` relation: its items, the pairs that its axioms imply, and its clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints
from smln.execute.workspace import Workspace
from smln.graph.problem import connected_components
from smln.limits import MAX_CLOSED_ITEMS
from smln.lower.core import clusters_table, rows_table
from smln.schema import quote


@dataclass(frozen=True)
class Pairs:
    """The two items of each row, numbered in order of their values."""

    left: Ints
    right: Ints
    count: int


def _columns(table: str, work: Workspace) -> tuple[str, str]:
    first, second = (quote(column.name) for column in work.plan.tables[table].columns[:2])
    return first, second


def item_pairs(table: str, work: Workspace) -> Pairs:
    """In order of content. Leaves the items in the table `TABLE$items`."""
    a, b = _columns(table, work)
    values = f"SELECT {a} AS value FROM {quote(table)} UNION SELECT {b} FROM {quote(table)}"
    numbered = f"SELECT value, (row_number() OVER (ORDER BY value) - 1)::INTEGER AS item FROM ({values}) AS every"
    count, items = work.create(f"{table}$items", numbered), quote(f"{table}$items")
    found = work.engine.arrays(
        f"SELECT l.item AS l, r.item AS r FROM {quote(table)} AS pairs"
        f" JOIN {items} AS l ON l.value IS NOT DISTINCT FROM pairs.{a}"
        f" JOIN {items} AS r ON r.value IS NOT DISTINCT FROM pairs.{b} ORDER BY ALL"
    )
    return Pairs(found["l"], found["r"], count)


def implied_pairs(table: str, work: Workspace) -> str:
    """A query for the missing mirror images, each item with itself, and all pairs of a small group."""
    pairs, (a, b) = item_pairs(table, work), _columns(table, work)
    component = connected_components(pairs.count, pairs.left, pairs.right)
    items = np.arange(pairs.count)
    is_small = np.bincount(component, minlength=1)[component] <= MAX_CLOSED_ITEMS
    work.engine.put("$groups", {"item": items, "closed": np.where(is_small, component, ~items)})
    grouped = f'(SELECT * FROM {quote(f"{table}$items")} JOIN "$groups" USING (item))'
    closure = f"SELECT l.value AS {a}, r.value AS {b} FROM {grouped} AS l JOIN {grouped} AS r USING (closed)"
    return f"({closure} UNION SELECT {b}, {a} FROM {quote(table)}) EXCEPT SELECT * FROM {quote(table)}"


def publish_clusters(relation: str, pairs: Pairs, probabilities: Floats, work: Workspace) -> None:
    from smln.backends.partition.clusters import clusters

    own = pairs.left < pairs.right
    smallest = clusters(pairs.left[own], pairs.right[own], probabilities[own], pairs.count)
    work.engine.put("$groups", {"item": np.arange(pairs.count), "smallest": smallest})
    items = quote(f"{rows_table(relation)}$items")
    work.create(
        clusters_table(relation),
        f'SELECT m.value AS member, c.value AS cluster FROM "$groups" AS g'
        f" JOIN {items} AS m ON m.item = g.item JOIN {items} AS c ON c.item = g.smallest",
    )
