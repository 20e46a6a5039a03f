"""The readers of Bayesian networks, and `smln new bayesnet` against enumeration."""

import math
from itertools import product

import pytest
from click.testing import CliRunner

import smln
from smln.cli.main import commands
from smln.errors import InputError, SmlnError
from smln.foreign.networks import read_network
from tests.commandline import ROOT

NET = (ROOT / "programs/bayesnet/erosion.net").read_text()
BIF = """\
network erosion { property "made up"; }
variable Cover { type discrete [ 3 ] { forest, crops, bare }; property position = (1, 2); }
variable Slope { type discrete [ 2 ] { gentle, steep }; }  // a comment
variable Rain { type discrete[2] { "light" "heavy" }; }
variable Runoff { type discrete [ 2 ] { low, high }; }
variable Erosion { type discrete [ 2 ] { slight, severe }; }
/* another
   comment */
probability ( Cover ) { table 0.5, 0.4, 0.1; }
probability ( Slope ) { table 0.7, 0.3; }
probability ( Rain ) { table 0.75, 0.25; }
probability ( Runoff | Slope, Rain ) {
  (steep, light) 0.7, 0.3;
  (gentle, heavy) 0.6, 0.4;
  (gentle, light) 1, 0;
  default 0.1, 0.9;
}
probability ( Erosion | Cover, Runoff ) { table 0.98 0.9 0.9 0.5 0.7 0.1 0.02 0.1 0.1 0.5 0.3 0.9; }
"""
LINKS = ("--node", "Cover=land use", "--codes", "Cover=1:forest,2:crops,5:crops,3:bare", "--breaks", "Slope=7.5")
HEADER = "x,y,land use,slope,rain,runoff\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def network(folder, name, text):
    (folder / name).write_text(text)
    return read_network(folder / name)


def new(folder, rows, *options, status=0, text=NET):
    (folder / "n.net").write_text(text)
    (folder / "cells.csv").write_text(HEADER + rows)
    done = CliRunner().invoke(commands, ["new", "bayesnet", "n.net", "cells.csv", *options], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def enumerated(nodes, seen, target, state):
    worlds = [dict(zip([n.name for n in nodes], each, strict=True)) for each in product(*(n.states for n in nodes))]

    def mass(known):
        return sum(
            math.prod(n.table[tuple(map(world.get, n.parents))][n.states.index(world[n.name])] for n in nodes)
            for world in worlds
            if all(value in (None, world[name]) for name, value in known)
        )

    return mass([*seen.items(), (target, state)]) / mass(seen.items())


def test_both_formats_give_one_network(tmp_path):
    net, bif = network(tmp_path, "a.net", NET), network(tmp_path, "a.bif", BIF)
    assert net == bif
    assert net[-1].table["crops", "high"] == (0.5, 0.5)
    assert net[-2].table["steep", "light"] == (0.7, 0.3)


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "cause"),
    [
        ("a.net", "(0.7 0.3); }", "(0.7 0.4); }", 11, "add up to 1.1"),
        ("a.net", "(0.7 0.3); }", "(0.7 0.2 0.1); }", 11, "needs 2 numbers, but has 3"),
        ("a.net", "(0.7 0.3); }", "(1.3 -0.3); }", 11, "expected a probability"),
        ("a.net", "(0.7 0.3); }", "(0.7 0.3) }", 11, "closing `;`"),
        ("a.net", "| Slope Rain", "| Slop Rain", 13, "did you mean `Slope`"),
        ("a.net", "| Slope Rain", "| Slope Erosion", 17, "cycle"),
        ("a.net", "node Rain", "continuous node Rain", 6, "only discrete"),
        ("a.net", "node Rain", "node Slope", 6, "declared twice"),
        ("a.net", "potential (Rain)", "% potential (Rain)", 6, "no table"),
        ("a.net", "(0.1 0.9)));\n}\npotential (Erosion", "(0.1 0.9)));\n}\npotential (Erosion)", 17, "expected `{`"),
        ("a.net", NET, "", 1, "no nodes"),
        ("a.bif", "[ 3 ]", "[ 4 ]", 2, "3 states are listed"),
        ("a.bif", "(steep, light)", "(light, steep)", 13, "not a state of each parent"),
        ("a.bif", "(gentle, heavy)", "(steep, light)", 14, "given twice"),
        ("a.bif", "  default 0.1, 0.9;\n", "", 12, "no row for (steep, heavy)"),
        ("a.bif", "0.3 0.9; }", "0.3", 18, "ends too soon"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(tmp_path, name, old, new, line, cause):
    with pytest.raises(InputError) as raised:
        network(tmp_path, name, (NET if name == "a.net" else BIF).replace(old, new))
    assert f"{name}, line {line}:" in str(raised.value)
    assert raised.value.diagnostics[0].code == "bad-network"
    assert cause in str(raised.value)


@pytest.mark.parametrize(("name", "text"), [("a.net", NET), ("a.bif", BIF)])
def test_a_file_that_is_cut_short_is_never_a_crash(tmp_path, name, text):
    for end in range(len(text) // 2, len(text) - 2):
        with pytest.raises(InputError):
            network(tmp_path, name, text[:end])


def test_posteriors_equal_enumeration(tmp_path):
    covers = {"1": "forest", "5": "crops", "3": "bare", "": None}
    slopes, runoffs = {"7.4": "gentle", "7.5": "steep", "NA": None}, {"high": "high", "": None}
    cases = list(product(covers, slopes, runoffs))
    rows = "".join(f"{x},0,{cover},{slope},NA,{runoff}\n" for x, (cover, slope, runoff) in enumerate(cases))
    new(tmp_path, rows, *LINKS, "--targets", "Erosion,Rain,Slope")
    nodes, result = read_network(tmp_path / "n.net"), smln.run(tmp_path / "cells.ddl")
    assert not result.warnings
    assert len(result["Posterior"]) == 6 * len(cases)
    for row in result["Posterior"]:
        cover, slope, runoff = cases[row["x"]]
        seen = {"Cover": covers[cover], "Slope": slopes[slope], "Runoff": runoffs[runoff]}
        assert row["probability"] == pytest.approx(enumerated(nodes, seen, row["node"], row["state"]), abs=1e-6)


def test_odd_state_names_stay_text(tmp_path):
    new(tmp_path, "0,0,1,2,,\n", *LINKS, text=NET.replace('"severe"', '"a\\"). | \'b\n# {c}"'))
    assert [row["state"] for row in smln.run(tmp_path / "cells.ddl")["Posterior"]] == ["a\"). | 'b\n# {c}", "slight"]


def test_a_code_with_no_state_is_refused(tmp_path):
    assert "unknown-state" in new(tmp_path, "0,0,9,2,,\n", *LINKS, status=2)


def test_a_code_that_later_data_adds_stops_the_run(tmp_path):
    new(tmp_path, "0,0,1,2,,\n", *LINKS)
    (tmp_path / "cells.csv").write_text(HEADER + "0,0,9,2,,\n")
    with pytest.raises(SmlnError, match="hard"):
        smln.run(tmp_path / "cells.ddl")


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ("0,0,4,2,,", LINKS, "row 1, column `land use`: 4"),
        ("0,0,1,2,hail,", LINKS, "'hail' stands for no state of `Rain`"),
        ("0,0,1,2,,", (*LINKS, "--targets", "Erosoin"), "did you mean `Erosion`"),
        ("0,0,1,2,,", ("--breaks", "Slope=1,2"), "needs 1 rising"),
        ("0,0,1,2,,", ("--codes", "Slope=1:flat"), "no state 'flat'"),
        ("0,0,1,2,,", ("--codes", "Slope=1:steep,1.0:gentle"), "a code twice"),
        ("0,0,1,2,,", ("--node", "Cover=use"), "no column `use`"),
    ],
)
def test_a_wrong_link_is_an_error(tmp_path, row, options, cause):
    assert cause in new(tmp_path, row + "\n", *options, status=2)
    assert not (tmp_path / "cells.ddl").exists()
