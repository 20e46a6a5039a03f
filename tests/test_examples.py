"""Every example, copied and run as a user would, gives the answers in its `#>` comments."""

import csv
import re

import pytest

from tests.commandline import ROOT, read_rows, smln

NAMES = sorted(folder.name for folder in (ROOT / "programs").glob("[a-z]*/"))


def program_text(name):
    return (ROOT / "programs" / name / f"{name}.ddl").read_text(encoding="utf-8")


def agrees(expected, cell):
    decimal = r"-?\d+\.(\d+)(e[-+]?\d+)?"
    if (stated := re.fullmatch(decimal, expected)) and re.fullmatch(rf"{decimal}|-?\d+(e[-+]?\d+)?", cell):
        return abs(float(expected) - float(cell)) <= 10.0 ** -len(stated[1])
    return expected == cell


@pytest.mark.parametrize("name", NAMES)
def test_example_gives_its_stated_answers(name, tmp_path):
    smln("examples", name, cwd=tmp_path)
    assert smln("run", f"{name}/{name}.ddl", "--quiet", cwd=tmp_path).stderr == ""
    answers = re.findall(r"^#> ([^:]+): (.+)$", program_text(name), re.MULTILINE)
    assert answers, "state some answers, as docs/contributing.md describes"
    for table, cells in answers:
        [expected] = csv.reader([cells], skipinitialspace=True)
        rows = read_rows(tmp_path / "out" / f"{table}.csv")
        assert any(len(row) >= len(expected) and all(map(agrees, expected, row)) for row in rows), (table, cells, rows)


def test_every_example_is_listed_with_its_description():
    listed = dict(line.split(maxsplit=1) for line in smln("examples").stdout.partition("\n\n")[0].splitlines())
    assert {name: f"# {words}" for name, words in listed.items()} == {
        name: program_text(name).splitlines()[0] for name in NAMES
    }


def test_copying_overwrites_nothing(tmp_path):
    (tmp_path / "uses.csv").write_text("mine")
    assert "uses.csv exists already" in smln("examples", "parts", tmp_path, status=2).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"uses.csv": "mine"}


def test_a_misspelt_example_gets_a_suggestion(tmp_path):
    assert "did you mean `smokers`?" in smln("examples", "smoker", status=2, cwd=tmp_path).stderr
