"""What smln needs to know of a coordinate reference system. The compiler uses this too."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Frame:
    name: str
    is_geographic: bool  # coordinates are longitude and latitude, and lengths geodesic
    metres: float  # in one unit of a projected system


@cache
def frame(crs: str) -> Frame | None:
    """None if there is no such system, or it is not one of a map."""
    if crs == "EPSG:4326":  # so common that it should not wait for pyproj
        return Frame(crs, True, 1.0)
    import pyproj

    try:
        found = pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        return None
    if not (found.is_geographic or found.is_projected):
        return None
    return Frame(crs, found.is_geographic, 1.0 if found.is_geographic else found.axis_info[0].unit_conversion_factor)
