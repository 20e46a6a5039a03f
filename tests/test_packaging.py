"""The packaging configuration covers the source. `.ci/run` checks the built wheel itself."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import smln
from tests.commandline import ROOT

CONFIGURATION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
SETUPTOOLS = CONFIGURATION["tool"]["setuptools"]
LINKED = ("cli", "grammar", "programs")


def test_every_package_is_listed():
    folders = {path.parent.relative_to(ROOT) for top in ("smln", *LINKED) for path in (ROOT / top).rglob("__init__.py")}
    names = {".".join(folder.parts if folder.parts[0] == "smln" else ("smln", *folder.parts)) for folder in folders}
    assert names == set(SETUPTOOLS["packages"])


@pytest.mark.parametrize("name", LINKED)
def test_top_folders_are_linked_into_the_package(name):
    assert (ROOT / "smln" / name).resolve() == (ROOT / name).resolve()


def test_every_file_of_every_example_is_shipped():
    programs = ROOT / "programs"
    shipped = {path for pattern in SETUPTOOLS["package-data"]["smln.programs"] for path in programs.glob(pattern)}
    files = {path for path in programs.glob("*/**/*.*") if not {"__pycache__", "out"} & set(path.parts[-2:])}
    assert files - shipped == set()


def test_every_dependency_has_a_tested_version_and_no_address():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []
    pinned = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    project = CONFIGURATION["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert pinned[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_changelog_starts_with_this_version():
    assert re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == smln.__version__
