import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from smln.errors import InputError
from smln.io.folder import check_folder, write_folder

MOVES = 6  # three files out and three in
DYING_RUN = """
import os, pathlib, sys
from smln.io.folder import write_folder
moves, replace = iter(range(99)), os.replace
os.replace = lambda *paths: os._exit(9) if next(moves) == int(sys.argv[2]) else replace(*paths)
write_folder(pathlib.Path(sys.argv[1]), dict.fromkeys("ac", lambda path: path.write_text("new")), {}, [])
"""


def write(folder, inputs=(), **texts):
    files = {name: lambda path, text=text: path.write_text(text) for name, text in texts.items()}
    write_folder(folder, files, {"bound": float("inf")}, inputs)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_run_replaces_only_its_own_untouched_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, a="1", stale="1", edited="1", read="1")
    (tmp_path / "edited").write_text("mine")
    write(tmp_path, [tmp_path / "read"], a="2")
    found = contents(tmp_path)
    summary = json.loads(found.pop("run.json"))
    assert found == {"notes": "mine", "a": "2", "edited": "mine", "read": "1"}
    assert (summary["bound"], list(summary["files"])) == (None, ["a"])


@pytest.mark.parametrize("name", ["a", "foreign", "run.json"])
def test_other_work_is_never_overwritten(tmp_path, name):
    write(tmp_path, a="1")
    with (tmp_path / name).open("a") as file:
        file.write(" ")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} (was|is)"):
        check_folder(tmp_path, ["a", "foreign"], [])
    with pytest.raises(InputError, match=f"{name} (was|is)"):
        write(tmp_path, a="2", foreign="2")
    assert contents(tmp_path) == before


def test_an_input_is_never_overwritten(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(InputError, match="input of this run"):
        write(tmp_path, [tmp_path / "a"], a="2")
    with pytest.raises(InputError, match="not a folder"):
        check_folder(tmp_path / "a" / "out", [], [])


def test_a_full_disk_leaves_nothing(tmp_path):
    def fail(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match=r"a\.csv.*No space"):
        write_folder(tmp_path / "x" / "out", {"a.csv": fail}, {}, [])
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("move", range(MOVES))
def test_an_interrupt_leaves_the_old_results(tmp_path, monkeypatch, move):
    write(tmp_path, a="1", b="1")
    before, moves, replace = contents(tmp_path), iter(range(99)), os.replace

    def interrupted(*paths):
        if next(moves) == move:
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, a="2", c="2")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("move", range(MOVES))
def test_the_next_run_recovers_from_a_killed_one(tmp_path, move):
    write(tmp_path, a="1", b="1")
    before = contents(tmp_path)
    assert subprocess.run([sys.executable, "-c", DYING_RUN, tmp_path, str(move)]).returncode == 9
    check_folder(tmp_path, ["a", "c"], [])
    assert contents(tmp_path) == before


def test_runs_at_once_do_not_mix(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: write(tmp_path / "out", a=str(run), b=str(run)), range(20)))
    found = contents(tmp_path / "out")
    assert sorted(found) == ["a", "b", "run.json"]
    assert found["a"] == found["b"]
