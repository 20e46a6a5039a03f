"""Orders things that depend on one another."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter


def in_dependency_order(needs: Mapping[str, Collection[str]]) -> list[tuple[str, ...]]:
    """The names in groups that need one another, each group after all that it needs."""
    others = {name: sorted(set(needs[name]) - {name}) for name in sorted(needs)}
    try:
        return [(name,) for name in TopologicalSorter(others).static_order()]
    except CycleError:
        import networkx  # slow to import, and few programs have mutual recursion

    groups = networkx.condensation(networkx.DiGraph(others).reverse())
    members = {group: tuple(sorted(names)) for group, names in groups.nodes(data="members")}
    return [members[group] for group in networkx.lexicographical_topological_sort(groups, members.get)]
