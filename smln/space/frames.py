"""What smln needs to know of a coordinate reference system. The compiler uses this too."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache

from smln.schema import UNPLACED

LONGITUDE_LATITUDE = "EPSG:4326"
OFF_THE_GLOBE = "is not a longitude and a latitude, which lies between -90 and 90"


@dataclass(frozen=True)
class Frame:
    name: str
    is_geographic: bool  # coordinates are longitude and latitude, and lengths geodesic
    metres: float  # in one unit of a projected system


PLANE = Frame("", False, 1.0)


@cache
def frame(crs: str) -> Frame | None:
    """None if there is no such system, or it is not one of a map."""
    if crs == LONGITUDE_LATITUDE:  # so common that it should not wait for pyproj
        return Frame(crs, True, 1.0)
    import pyproj

    try:
        found = pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        return None
    if not (found.is_geographic or found.is_projected):
        return None
    return Frame(crs, found.is_geographic, 1.0 if found.is_geographic else found.axis_info[0].unit_conversion_factor)


def frame_of(crs: str | None) -> Frame:
    """For a CRS that the compiler has accepted, or none."""
    return (frame(crs) if crs and crs != UNPLACED else None) or PLANE


def crs_name(stated: object) -> str | None:
    """What a file says of its CRS, as `frame` takes it. None if that is nothing, or not a map."""
    text = stated if isinstance(stated, str) else json.dumps(stated)
    if text in (LONGITUDE_LATITUDE, "OGC:CRS84", "urn:ogc:def:crs:OGC:1.3:CRS84"):
        return LONGITUDE_LATITUDE
    if not text or frame(text) is None:
        return None
    import pyproj

    found = pyproj.CRS(text)
    if found.name.startswith("Undefined"):  # how a GeoPackage says that it has none
        return None
    if found.equals(LONGITUDE_LATITUDE, ignore_axis_order=True):
        return LONGITUDE_LATITUDE
    authority = found.to_authority()
    return ":".join(authority) if authority else found.to_wkt()
