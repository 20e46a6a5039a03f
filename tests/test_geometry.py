"""The spatial functions, against known values and plain calls of shapely and pyproj."""

import subprocess
import sys

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import smln
from smln.errors import InputError, NoAnswerError, ProgramError
from smln.space import globe
from smln.space.date_line import wrapped
from smln.space.nearest_points import separation, trace
from smln.space.neighbours import chord, embed
from smln.space.signatures import PREDICATES

GEOD = pyproj.Geod(ellps="WGS84")
SQUARE = "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))"
OVER_THE_LINE = "POLYGON ((179 -1, -179 -1, -179 1, 179 1, 179 -1))"
CAP = "POLYGON ((-180 80, 180 80, 180 90, -180 90, -180 80))"


def values(expression, type, rows, crs=None):
    """The expression for each row of shapes `a` and `b`."""
    mark = f"@crs({crs}) " if crs else ""
    program = f"""
        In(n int, {mark}a geometry, {mark}b geometry).
        Out(n int, {mark * (type == "geometry")}v {type}).
        @output Out(n, {expression}) :- In(n, a, b).
    """
    with smln.run(program, {"In": [(n, row[0], row[-1]) for n, row in enumerate(rows)]}) as result:
        return [row["v"] for row in result["Out"]]


def value(expression, type, *shapes, crs=None):
    [found] = values(expression, type, [shapes], crs)
    return found


def failure(program, inputs=None, kind=InputError, **options):
    with pytest.raises(kind) as caught:
        smln.run(program, inputs, **options)
    return caught.value.diagnostics[0]


# Small whole coordinates, so that shapes often share boundaries.
corners = st.tuples(st.integers(0, 4), st.integers(0, 4))
hulls = st.lists(corners, min_size=1, max_size=5).map(lambda xy: shapely.MultiPoint(xy).convex_hull)
planar = hulls | st.lists(corners, min_size=2, max_size=3, unique=True).map(shapely.MultiPoint)
longitudes = st.floats(-180, 180) | st.sampled_from([-180.0, -179.99, 0.0, 179.99, 180.0])
latitudes = st.floats(-90, 90) | st.sampled_from([-90.0, -89.99, 0.0, 89.99, 90.0])
places = st.tuples(longitudes, latitudes)


@settings(max_examples=8, phases=[Phase.generate])
@given(st.lists(st.tuples(planar, planar), min_size=20, max_size=30), st.sampled_from(["", "a", "b", "ab"]), hulls)
def test_predicates_agree_with_shapely(pairs, as_points, constant):
    pairs = [
        [shapely.Point(shapely.get_coordinates(s)[0]) if n in as_points else s for n, s in zip("ab", pair, strict=True)]
        for pair in pairs
    ]
    calls = [(name, x, y) for name in PREDICATES for x, y in ("ab", "ac", "cb")]
    program = f"""
        const c = geometry("GEOMETRYCOLLECTION ({constant.wkt})").
        In(n int, a geometry, b geometry).
        @output Out(n, {", ".join(f"{name}({x}, {y})" for name, x, y in calls)}) :- In(n, a, b).
    """
    with smln.run(program, {"In": [(n, *pair) for n, pair in enumerate(pairs)]}) as result:
        for row, (a, b) in zip(result["Out"], pairs, strict=True):
            named = {"a": a, "b": b, "c": constant}
            assert list(row.values())[1:] == [getattr(shapely, name)(named[x], named[y]) for name, x, y in calls]


@settings(max_examples=3, phases=[Phase.generate])
@given(st.lists(st.tuples(planar, planar), min_size=20, max_size=30))
def test_planar_functions_agree_with_shapely(pairs):
    a, b = np.array(pairs, object).T
    measures = np.array([values(call, "float", pairs) for call in ("distance(a, b)", "area(a)", "length(b)")])
    assert pytest.approx(np.array([shapely.distance(a, b), shapely.area(a), shapely.length(b)])) == measures
    expected = {f"{name}(a, b)": getattr(shapely, name)(a, b) for name in ("union", "intersection", "difference")}
    expected |= {"centroid(a)": shapely.centroid(a), "buffer(a, 1.5)": [each.buffer(1.5) for each in a]}
    for call, shapes in expected.items():
        for found, shape in zip(values(call, "geometry", pairs), shapes, strict=True):
            assert found is None if shape.is_empty else shapely.from_wkt(found).equals(shape)


def test_a_null_shape_gives_null():
    assert values("area(union(a, b))", "float", [(None, SQUARE), (SQUARE, SQUARE), (SQUARE, None)]) == [None, 16, None]
    assert values("buffer(a, 1)", "geometry", [(None,)]) == [None]


def test_an_envelope_is_always_a_valid_shape():
    shapes = ["LINESTRING (0 0, 1 2)", "LINESTRING (0 0, 0 2)", "POINT (1 2)"]
    found = shapely.from_wkt(values("envelope(a)", "geometry", [(each,) for each in shapes]))
    assert shapely.equals(found, [shapely.box(0, 0, 1, 2), *shapely.from_wkt(shapes[1:])]).all()


def test_a_projected_system_in_feet_measures_in_metres():
    foot = 1200 / 3937
    calls = ["distance(a, b) / 1 m", "length(a) / 1 m", "area(a)", "area(envelope(buffer(b, 1 m)))"]
    found = [value(call, "float", SQUARE, "POINT (7 8)", crs=2263) for call in calls]
    assert found == pytest.approx([5 * foot, 16 * foot, 16 * foot**2, 4])


@settings(max_examples=5, phases=[Phase.generate])
@given(st.lists(st.tuples(places, places), min_size=20, max_size=30))
def test_points_are_a_geodesic_apart_and_no_further_when_embedded(pairs):
    a, b = np.array(pairs).transpose(1, 2, 0)
    expected = GEOD.inv(*a, *b)[2]
    found = values("distance(a, b) / 1 m", "float", [shapely.points(pair) for pair in pairs], 4326)
    assert found == pytest.approx(expected)
    chords = np.linalg.norm(embed(*a, "EPSG:4326") - embed(*b, "EPSG:4326"), axis=1)
    assert all(line <= chord(far, "EPSG:4326") for line, far in zip(chords, expected, strict=True))


@st.composite
def lines_near(draw, centre):
    steps = draw(st.lists(st.tuples(st.floats(0, 360), st.floats(1e3, 1e5)), min_size=2, max_size=4, unique=True))
    xy = [GEOD.fwd(*centre, azimuth, far)[:2] for azimuth, far in steps]
    return wrapped(np.array([shapely.LineString(xy)]))[0]


def sampled(shape, count):
    parts = shapely.get_parts(shape)
    return shapely.get_coordinates(shapely.segmentize(parts, np.maximum(shapely.length(parts), 1e-9) / count))


@given(st.data(), places)
def test_lines_are_as_near_as_their_nearest_points(data, centre):
    one, other = data.draw(lines_near(centre)), data.draw(lines_near(centre))
    if not (one.is_valid and other.is_valid and one.disjoint(other)):
        return
    [found] = separation(trace(np.array([one])), np.array([0]), trace(np.array([other])), np.array([0]))
    a, b = sampled(one, 80), sampled(other, 80)
    least = GEOD.inv(*np.repeat(a, len(b), axis=0).T, *np.tile(b, (len(a), 1)).T)[2].min()
    assert least - 12_000 <= found <= least + 1


@pytest.mark.parametrize(
    ("a", "b", "nearest"),
    [
        (SQUARE, "POINT (1 1)", (0, 0, 0, 0)),
        (SQUARE, "POINT (2.01234 4.0000001)", (2, 4, 2, 4.0000001)),
        (SQUARE, "POLYGON ((1 6, 2 5, 3 6, 1 6))", (2, 4, 2, 5)),
        ("LINESTRING (179.5 -1, 179.5 1)", "POINT (-179.5 0)", (179.5, 0, -179.5, 0)),
        ("LINESTRING (179 0, -179 0)", "POINT (180 1)", (180, 0, 180, 1)),
        (OVER_THE_LINE, "POINT (-179.5 0)", (0, 0, 0, 0)),
        (CAP, "POINT (33.3 70)", (0, 80, 0, 70)),
        ("LINESTRING (10 89, 10 89.5)", "POINT (-170 89.5)", (10, 89.5, -170, 89.5)),
    ],
)
def test_known_geodesic_distances(a, b, nearest):
    found = values("distance(a, b) / 1 m", "float", [(a, b), (b, a)], 4326)
    assert found == pytest.approx([GEOD.inv(*nearest)[2]] * 2, rel=1e-7, abs=1e-6)


@given(places, st.sampled_from([0.5, 300, 5e3, 2e5, 3e6, 1.2e7]))
def test_a_buffer_holds_the_places_within_its_distance(centre, far):
    [disc] = globe.buffer(np.array([shapely.Point(centre)]), np.array([far]))
    assert disc.is_valid
    for share, is_inside in ((0.4, True), (0.995, True), (1.003, False), (1.5, False)):
        x, y, _ = GEOD.fwd(*np.tile(centre, (52, 1)).T, np.arange(1, 360, 7.0), np.full(52, far * share))
        assert (shapely.intersects_xy(disc, x, y) == is_inside).all()


@pytest.mark.parametrize("wkt", [SQUARE, OVER_THE_LINE, CAP, "LINESTRING (170 60, -170 65, -160 89)"])
@pytest.mark.parametrize("far", [50_000, -50_000])
def test_a_buffer_of_a_large_shape_ends_at_its_distance(wkt, far):
    shapes = wrapped(shapely.from_wkt([wkt]))
    [found] = globe.buffer(shapes, np.array([far]))
    if "LINE" in wkt and far < 0:
        assert found.is_empty
        return
    assert found.covers(shapes[0]) if far > 0 else shapes[0].covers(found)
    edge = [shapely.Point(x, y) for x, y in shapely.get_coordinates(found) if abs(x) < 179.9 and abs(y) < 90][::9]
    rest = shapes[0] if far > 0 else shapely.box(-180, -90, 180, 90).difference(shapes[0])
    apart = separation(trace(np.array(edge)), np.arange(len(edge)), trace(np.array([rest])), np.zeros(len(edge)))
    assert apart == pytest.approx(abs(far), rel=3e-3)


@given(places, st.lists(st.floats(2e4, 3e5), min_size=3, max_size=6))
def test_areas_and_perimeters_agree_with_pyproj(centre, reaches):
    centre = (centre[0], np.clip(centre[1], -80, 80))
    azimuths = np.linspace(10, 370, len(reaches), endpoint=False)
    x, y, _ = GEOD.fwd(*np.tile(centre, (len(reaches), 1)).T, azimuths, np.array(reaches))
    area, perimeter = GEOD.polygon_area_perimeter(x, y)
    shapes = wrapped(shapely.polygons([np.column_stack([x, y])]))
    assert globe.area(shapes) == pytest.approx(abs(area), rel=1e-3 if np.ptp(x) > 180 else 1e-9)
    assert globe.length(shapes) == pytest.approx(perimeter, rel=1e-6)


def test_the_area_of_a_ring_round_the_pole():
    x, y = np.arange(-179.95, 180, 0.1), np.full(3600, 80.0)
    found = value("area(a)", "float", shapely.polygons(np.column_stack([x, y])), crs=4326)
    assert found == pytest.approx(GEOD.polygon_area_perimeter(x, y)[0], rel=1e-5)


def test_known_areas():
    holed = "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 2 1, 2 2, 1 2, 1 1))"
    shapes = [shapely.box(-180, -90, 180, 90), shapely.box(-180, 0, 180, 90), CAP, holed, "LINESTRING (0 0, 1 1)"]
    expected = [510_065_621.7e6, 255_032_810.9e6, 3_908_572.8e6]
    expected += [GEOD.geometry_area_perimeter(shapely.orient_polygons(shapely.from_wkt(holed)))[0]]
    assert values("area(a)", "float", [(each,) for each in shapes], 4326) == pytest.approx([*expected, 0], rel=1e-5)


def test_shapes_over_the_date_line_and_the_pole_hold_what_they_should():
    rows = [(OVER_THE_LINE, f"POINT ({x} 0)") for x in (179.5, -179.5, 180.5, 0)]
    rows += [("POLYGON ((179 -1, 181 -1, 181 1, 179 1, 179 -1))", "POINT (-179.5 0)")]
    rows += [("POLYGON ((0 -80, 120 -80, -120 -80, 0 -80))", f"POINT (33 {y})") for y in (-89, 89)]
    assert values("within(b, a)", "bool", rows, 4326) == [True, True, True, False, True, True, False]
    assert value(f'within(a, geometry("{OVER_THE_LINE}"))', "bool", "POINT (-179.5 0)", crs=4326)
    middle = [value(f"abs({axis}(centroid(a)))", "float", OVER_THE_LINE, crs=4326) for axis in "xy"]
    assert middle == pytest.approx([180, 0], abs=1e-4)


def test_a_planar_grid_is_the_centres_of_cells():
    found = values("grid(a, 2)", "geometry", [("POLYGON ((0 0, 4 0, 0 4.5, 0 0))",), ("POINT (1 1)",)])
    assert found == ["POINT (1.0 1.0)", "POINT (1.0 3.0)", "POINT (3.0 1.0)"]


@pytest.mark.parametrize(("wkt", "spacing"), [(SQUARE, 10_000), (OVER_THE_LINE, 5000), (CAP, 50_000)])
def test_a_grid_on_the_globe_is_even(wkt, spacing):
    from scipy.spatial import KDTree

    points = shapely.from_wkt(values(f"grid(a, {spacing} m)", "geometry", [(wkt,)], 4326))
    assert len(points) * spacing**2 == pytest.approx(value("area(a)", "float", wkt, crs=4326), rel=0.04)
    embedded = embed(*shapely.get_coordinates(points).T, "EPSG:4326")
    assert KDTree(embedded).query(embedded, [2])[0] == pytest.approx(spacing, rel=0.15)


def test_a_shape_moves_to_the_system_of_its_column():
    program = """
        In(@crs(4326) at geometry). Out(@crs(3857) at geometry).
        @output Out(p) :- In(p).
    """
    move = pyproj.Transformer.from_crs(4326, 3857, always_xy=True).transform
    for shape in (shapely.Point(10, 50), shapely.from_wkt(SQUARE)):
        [row] = smln.run(program, {"In": [shape]})["Out"]
        assert shapely.from_wkt(row["at"]).equals_exact(shapely.transform(shape, move, interleaved=False), 1e-6)


@pytest.mark.parametrize(("crs", "near", "far"), [(4326, "10.04 20", "10.05 20"), (3857, "4990 20", "5020 20")])
def test_a_spelled_out_shape_is_worked_out_in_the_system_that_it_meets(crs, near, far):
    rows = [(f"POINT ({near})",), (f"POINT ({far})",)]
    assert values("within(a, envelope(buffer(point(10, 20), 5 km)))", "bool", rows, crs) == [True, False]


def test_a_grid_with_a_unit_on_a_spelled_out_shape_is_on_the_globe():
    program = f'@output G(@crs(4326) p point). A(1). G(p) :- A(_), p = grid(geometry("{SQUARE}"), 111 km).'
    assert len(smln.run(program)["G"]) == 16


def test_a_cast_of_bad_text_is_null():
    texts = ["POINT (1 2)", "POINT (1", "POLYGON ((0 0, 1 1, 1 0, 0 1, 0 0))", "CIRCULARSTRING (0 0, 1 1, 2 0)"]
    program = "In(n int, t text). @output Out(n, t::geometry) :- In(n, t)."
    found = [list(row.values())[1] for row in smln.run(program, {"In": list(enumerate(texts))})["Out"]]
    assert found == ["POINT (1.0 2.0)", None, None, None]


@pytest.mark.parametrize(
    ("rule", "code", "kind", "words"),
    [
        ('Out(1) :- P(p), within(p, geometry("POLYGON ((0 0, 1"))', "bad-shape", InputError, "rule `R`"),
        ('Out(1) :- P(p), within(p, geometry("absent.geojson"))', "missing-input", InputError, "rule `R`"),
        ("Out(grid(buffer(p, 1000), 0.001)) :- P(p)", "too-large", NoAnswerError, "widen"),
        ("Out(grid(buffer(p, 1), 0)) :- P(p)", "bad-length", InputError, "above 0"),
        ("Out(distance(q, point(0, 95))) :- Q(q)", "impossible-coordinate", InputError, "95"),
        ("Out(1) :- P(p), Q(q), intersects(p, q)", "mixed-crs", ProgramError, "@crs"),
        ("Out(1) :- Q(q), distance(q, q) < 3", "mixed-crs", ProgramError, "bare number"),
        ("Out(1) :- Q(q), within(q, buffer(point(0, 0), 3))", "mixed-crs", ProgramError, "bare number"),
        ("Out(1) :- P(p), within(p, buffer(point(0, 0), 3 km))", "mixed-crs", ProgramError, "bare number"),
        ("Out(buffer(p, 3 km)) :- P(p)", "mixed-crs", ProgramError, "bare number"),
        ("Out(1) :- P(p), contains(p, buffer(p, 1))", "impossible-test", ProgramError, "never holds"),
        ("S(@crs(99) s point)", "unknown-crs", ProgramError, "99"),
    ],
)
def test_mistakes(rule, code, kind, words):
    mistake = failure(
        f"P(p point). P(point(0, 0)). Q(@crs(4326) q point). Q(point(0, 0)).\nR: @output {rule}.", kind=kind
    )
    assert (mistake.code, words in mistake.message) == (code, True), mistake


def test_the_ebola_rule_as_printed_is_told_to_swap_its_arguments():
    program = f"""
        const liberia_geom = geometry("{SQUARE}").
        S1: County (id bigint, location point, hasLowSanitation bool).
        S2: HasEbola? (id bigint, location point).
        D1: HasEbola(C1, L1) = NULL :- County(C1, L1, -).
        R1: @weight(0.35) HasEbola(C1, L1) => HasEbola(C2, L2) :- County(C1, L1, -), County(C2, L2, S2)
            [distance(L1, L2) < 150, within(liberia_geom, L1), S2 = true].
    """
    mistake = failure(program, kind=ProgramError)
    assert mistake.code == "impossible-test"
    assert "swap the arguments" in mistake.hint


def test_a_message_shows_a_shape_as_wkt():
    program = f"""
        A?(at point, zone polygon).
        A(point(1, 2), geometry("{SQUARE}")) = true.
        A(point(1, 2), geometry("{SQUARE}")) = false.
    """
    with pytest.raises((InputError, NoAnswerError)) as caught:
        smln.run(program)
    assert f'"POINT (1.0 2.0)", "{SQUARE}"' in str(caught.value)


FUNCTIONS = """
    In(a polygon). Corner(at point).
    function hull over (a polygon) returns linestring.
    function corners over (a polygon) returns rows like Corner.
    @output Ring(hull(a)) :- In(a).
    Corner += corners(a) :- In(a).
    @output Far(p) :- Corner(p), x(p) + y(p) > 7.
"""


def test_user_functions_take_and_give_shapely_objects():
    functions = {"hull": lambda a: a.boundary, "corners": lambda a: list(shapely.points(a.exterior.coords))}
    result = smln.run(FUNCTIONS, {"In": [SQUARE]}, functions=functions)
    assert [[*row.values()] for row in result["Ring"]] == [["LINESTRING (0 0, 4 0, 4 4, 0 4, 0 0)"]]
    assert [[*row.values()] for row in result["Far"]] == [["POINT (4.0 4.0)"]]
    for name in functions:
        mistake = failure(FUNCTIONS, {"In": [SQUARE]}, functions=functions | {name: lambda a: a})
        assert mistake.code == "function-failed"
        assert SQUARE in mistake.message
        assert "is not a" in mistake.message


@pytest.mark.parametrize(
    ("program", "absent"),
    [
        ("A(n int). A(1). @output B(n) :- A(n).", ["shapely", "pyproj", "pyogrio", "smln.space.functions"]),
        ("A(@crs(4326) p point). @output B(distance(p, q), equals(p, q)) :- A(p), A(q).", ["shapely", "numba"]),
    ],
)
def test_a_run_imports_only_what_its_shapes_need(program, absent):
    inputs = {"A": ["POINT (1 2)"]} if "point" in program else {}
    script = (
        f"import smln, sys; smln.run({program!r}, {inputs})['B'].rows(); print([*{{*{absent}}} & {{*sys.modules}}])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
