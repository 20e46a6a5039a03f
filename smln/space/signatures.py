"""The spatial functions. In their SQL, `{crs}` is the arguments' CRS as a string, empty for planar coordinates.

A `length` has a unit where there is a CRS, and is a bare number where there is none. What SQL cannot do itself goes to
the functions named `$space_...`, which `smln.space.functions` defines.
"""

from __future__ import annotations

from smln.signatures import table

PREDICATES = {
    "within": "Whether the first is inside the second, and not only on its boundary.",
    "contains": "Whether the second is `within` the first.",
    "covers": "Whether no part of the second is outside the first.",
    "intersects": "Whether they share any point.",
    "overlaps": "Whether they have one dimension, and share some of it but not all.",
    "touches": "Whether they meet only at a boundary.",
    "crosses": "Whether they share some inner points, in fewer dimensions than the larger has.",
    "disjoint": "Whether they share no point.",
    "equals": "Whether they cover the same points.",
}


def _call(name: str, *arguments: str) -> str:
    return f'"$space_{name}"({", ".join([*arguments, "{crs}"])})'


def _row(heading: str, doc: str) -> tuple[str, str, str]:
    return heading, _call(heading.partition("(")[0], "{all}"), doc


# `{metres}` is the length of one unit, or NULL on longitude and latitude.
_DISTANCE = (
    "(CASE WHEN {metres} IS NOT NULL AND ({0}).shape = '' AND ({1}).shape = ''"
    " THEN {metres} * sqrt(pow(({0}).x - ({1}).x, 2) + pow(({0}).y - ({1}).y, 2))"
    f" ELSE {_call('distance', '{all}')} END)"
)
_POINT = "(CASE WHEN isfinite({0} + {1}) THEN struct_pack(x := {0} + 0, y := {1} + 0, shape := ''::BLOB) END)"

SPATIAL = table(
    *(_row(f"{name}(geometry geometry) bool", doc) for name, doc in PREDICATES.items()),
    ("distance(geometry geometry) length", _DISTANCE, "The shortest way between the two."),
    ("nearest(int geometry geometry) bool", "", "Keeps, for each first shape, the k nearest second ones that match."),
    _row("buffer(geometry length) polygon", "Everything within that distance."),
    _row("union(geometry geometry) geometry", "What is in either."),
    _row("intersection(geometry geometry) geometry", "What is in both; null if nothing is."),
    _row("difference(geometry geometry) geometry", "What is in the first only; null if nothing is."),
    _row("centroid(geometry) point", "The centre of mass."),
    _row("envelope(geometry) rectangle", "The bounding box."),
    _row("area(geometry) float", "With a CRS, in square metres."),
    _row("length(geometry) length", "The length of a line, or the perimeter of a polygon."),
    _row("grid(geometry length) point[]", "Each point of a square grid inside the shape, in turn."),
    ("x(point) float", "({0}).x", "The first coordinate: longitude or easting."),
    ("y(point) float", "({0}).y", "The second coordinate: latitude or northing."),
    ("point(float float) point", _POINT, "From x and y."),
    _row("geometry(text) geometry", "From WKT, or all the shapes of the file at that path."),
)
TRANSFORM = _call("transform", "{0}", "{1}")  # from the CRS that the second argument names
FROM_TEXT, FROM_FILE = '"$space_geometry"({0}, {1})', '"$space_file"({0}, {1})'  # into the CRS that comes second
HOLD = "\"$space_hold\"({0}, '')"  # a stand-in for a constant, which only these functions understand
FROM_WKT = _call("parse", "{0}")  # null where the text is no valid shape
AS_WKT = (
    "(CASE WHEN ({0}).shape = '' THEN 'POINT (' || ({0}).x || ' ' || ({0}).y || ')'"
    " ELSE st_astext(st_geomfromwkb(({0}).shape)) END)"
)
