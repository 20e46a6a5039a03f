"""Runs the installed `smln` command, as a user's shell would."""

import csv
import os
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parent.parent
SCRIPTS = Path(sysconfig.get_path("scripts"))
SMLN = str(SCRIPTS / "smln")


def environment(**more):
    return {**os.environ, "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", **more}


def smln(*arguments, status=0, cwd=None, **variables):
    command = [SMLN, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment(**variables), capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def read_rows(path):
    """The rows of a CSV file, without its header."""
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]
