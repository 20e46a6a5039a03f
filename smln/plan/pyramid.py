"""Orders places by a pyramid of cells, each cut in four, so that variables near on the map are near in memory.

The sampler keeps this order within each colour class, and gives each thread a run of it. A class is then a conclique,
and a thread's share is whole cells of it.
"""

from __future__ import annotations

_LEVELS = 16
_SPREADS = ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555))  # put a 0 after each of 16 bits


def with_pyramid_cells(table: str, place: str) -> str:
    """The table with "$cell": the number of the smallest cell that holds `place`, in Z order."""
    extent = (
        f'SELECT min({place}.x) AS "$x0", min({place}.y) AS "$y0",'
        f' greatest(max({place}.x) - min({place}.x), max({place}.y) - min({place}.y), 1e-300) AS "$side" FROM {table}'
    )
    cells = ", ".join(
        f'coalesce(TRY_CAST(({place}.{axis} - "${axis}0") / "$side" * {2**_LEVELS - 1} AS BIGINT), 0) AS "${axis}"'
        for axis in "xy"
    )
    sql = f"SELECT *, {cells} FROM {table} CROSS JOIN ({extent}) AS extent"
    for shift, mask in _SPREADS:
        spread = ", ".join(f'("${axis}" | ("${axis}" << {shift})) & {mask} AS "${axis}"' for axis in "xy")
        sql = f"SELECT * REPLACE ({spread}) FROM ({sql})"
    return f'(SELECT *, "$x" | ("$y" << 1) AS "$cell" FROM ({sql})) AS placed'
