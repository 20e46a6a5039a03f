"""The experiments of Visengeriyeva et al. (ICIQ 2016) on simulated data, with calibration and speed.

python -m tests.benchmarks.repair [--noise] [--size] [--order] [--graph] [--calibration] [--speed [ROWS ...]]

With no flag, every part but --speed runs. TPC-H needs `pip install tpchgen-cli`.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import smln
from tests.benchmarks import dirty
from tests.benchmarks.timing import print_table, time_call, time_command, time_smln

RATES = (0.02, 0.04, 0.06, 0.08, 0.10)
ROWS = 20_000
SIZES = {"HOSP-like": (1_000, 20_000, 63_000, 143_000), "TPC-H": (1_000, 20_000, 40_000, 100_000)}
PAPERS_F1 = dict(zip(RATES, (0.82, 0.89, 0.90, 0.91, 0.93), strict=True))  # its Table VIII: HOSP, 90,000 rows
PAPERS_SECONDS = {  # its Table VI
    ("HOSP-like", 63_000): 242,
    ("HOSP-like", 143_000): 1107,
    ("TPC-H", 20_000): 41,
    ("TPC-H", 40_000): 131,
    ("TPC-H", 100_000): 732,
}
RUN_IN_PYTHON = "import sys, smln; smln.run(sys.argv[1], {'T': sys.argv[2]}, out=sys.argv[3])"
MAJORITY_VOTE = """
import sys, duckdb
source, out, key, *columns = sys.argv[1:]
duckdb.execute("CREATE TABLE t AS FROM read_csv(?, all_varchar = true)", [source])
modes = ", ".join(f"mode({name}) AS {name}" for name in columns)
voted = ", ".join(f"coalesce(m.{name}, t.{name}) AS {name}" for name in columns)
duckdb.sql(
    f"SELECT t.* REPLACE ({voted}) FROM t LEFT JOIN (SELECT {key}, {modes} FROM t GROUP BY ALL) m USING ({key})"
    " ORDER BY t.rowid"
).to_csv(out)
"""


@dataclass(frozen=True)
class Kind:
    columns: str  # those in a rule, which get the noise
    fds: str
    mds: str

    def program(self, *rules):
        return "\n".join([f"T({', '.join(f'{name} text' for name in self.columns.split())}).", *rules])

    @property
    def joint(self):
        return self.program(self.fds, self.mds)


KINDS = {
    "HOSP-like": Kind(
        "provider name address city state county zip phone measure measure_name condition",
        """fd T[provider] -> [name, address, city, state, county, zip, phone].
        fd T[zip] -> [city, state].
        fd T[phone] -> [zip, city, state, address].
        fd T[measure] -> [measure_name, condition].""",
        """@master Zip(zip text, state text).
        md T[zip] = Zip[zip] -> T[state] = Zip[state].""",
    ),
    "TPC-H": Kind(
        "c_custkey c_name c_address c_nationkey c_phone c_acctbal c_mktsegment",
        "fd T[c_custkey] -> [c_name, c_address, c_nationkey, c_phone, c_acctbal, c_mktsegment].",
        """md T[c_address] = T[c_address] -> T[c_phone] = T[c_phone].
        md T[c_name] = T[c_name] -> T[c_address] = T[c_address].""",
    ),
}


@cache
def clean_tables(kind, rows):
    """The table to repair, and any master tables by name."""
    if kind == "TPC-H":
        with tempfile.TemporaryDirectory() as folder:
            return dirty.tpch(rows, folder), {}
    table, zips = dirty.hospitals(rows)
    return table, {"Zip": zips}


@cache
def noisy(kind, rows, rate):
    return dirty.with_noise(clean_tables(kind, rows)[0], KINDS[kind].columns.split(), rate)


def repair(program, table, masters):
    """The repaired table and its changes."""
    used = {name: master for name, master in masters.items() if f"@master {name}" in program}
    with smln.run(program, {"T": table, **used}) as result:
        return result["T"].to_pandas(), result["T.changes"].to_pandas()


@cache
def repaired(kind, rows, rate, *steps):
    """Runs programs one after another. Gives the table, and the last one's changes and timing."""
    table = repaired(kind, rows, rate, *steps[:-1])[0] if len(steps) > 1 else noisy(kind, rows, rate)
    timing, (table, changes) = time_call(repair, steps[-1], table, clean_tables(kind, rows)[1])
    return table, changes, timing


def scores(kind, rows, rate, *steps):
    return dirty.score(noisy(kind, rows, rate), clean_tables(kind, rows)[0], repaired(kind, rows, rate, *steps)[0])


def shown(figures):
    return {name: f"{value:.4f}" if isinstance(value, float) else value for name, value in figures.items()}


def by_noise():
    rows = [
        {"data": name, "noise": f"{rate:.0%}"}
        | shown(scores(name, ROWS, rate, kind.joint))
        | {"paper's F1": f"{PAPERS_F1[rate]:.2f}" if name == "HOSP-like" else None}
        for name, kind in KINDS.items()
        for rate in RATES
    ]
    print_table(f"All rules together, {ROWS:,} rows (the paper's F1 is on the real HOSP, 90,000 rows)", rows)


def by_size():
    rows = [
        {"data": name, "rows": f"{size:,}"}
        | shown(scores(name, size, 0.04, kind.joint))
        | {"seconds": repaired(name, size, 0.04, kind.joint)[2].seconds}
        | {"paper's seconds": PAPERS_SECONDS.get((name, size))}
        for name, kind in KINDS.items()
        for size in SIZES[name]
    ]
    print_table("All rules together, 4% noise (the paper's seconds are from its own machine)", rows)


def by_order():
    rows = []
    for name, kind in KINDS.items():
        fds, mds = kind.program(kind.fds), kind.program(kind.mds)
        plans = {"FDs": [fds], "MDs": [mds], "FDs, MDs": [fds, mds], "MDs, FDs": [mds, fds], "joint": [kind.joint]}
        for rate in RATES[::2]:
            f1 = {plan: f"{scores(name, ROWS, rate, *steps)['F1']:.4f}" for plan, steps in plans.items()}
            rows.append({"data": name, "noise": f"{rate:.0%}"} | f1)
    print_table(f"F1 over all errors, with the rules alone, in turn and together, {ROWS:,} rows", rows)


def graph():
    clean = dirty.papers(600)
    table = dirty.without_edges(clean)
    missing = table.affiliation.isna().groupby(table.author).transform("sum")
    declared = "T(@key paper text, @fixed author text, @fixed year int, affiliation text).\n"
    same_year, near = "fd T[author, year] -> [affiliation].\n", "cfd T[author, year within 2] -> [affiliation]."
    programs = {
        "same year, blanks only": "@trust(true) " + declared + same_year,  # as in the paper, which only adds edges
        "and within 2 years, blanks only": "@trust(true) " + declared + same_year + near,
        "and within 2 years, any cell": declared + same_year + near,
    }
    rows = []
    for rules, program in programs.items():
        filled = repair(program, table, {})[0]
        for edges, (least, most) in {"1-2": (1, 2), "3-4": (3, 4), "5+": (5, np.inf), "any": (0, np.inf)}.items():
            part = missing.between(least, most)
            found = dirty.score(*(each.loc[part, ["affiliation"]] for each in (table, clean, filled)))
            rows.append({"rules": rules, "missing edges": edges, "authors": table.author[part].nunique()} | found)
    print_table(f"Missing affiliations, {len(clean):,} simulated papers", rows)


def judged_changes(name, rate):
    clean, changes = clean_tables(name, ROWS)[0], repaired(name, ROWS, rate, KINDS[name].joint)[1]
    truth = clean.to_numpy()[changes.row - 1, clean.columns.get_indexer(changes.column)]
    return changes.assign(data=name, right=changes.new == truth)


def calibration():
    changes = pd.concat([judged_changes(name, rate) for name in KINDS for rate in RATES], ignore_index=True)
    bins = pd.cut(changes.confidence, [0.5, 0.7, 0.9, 0.99, 0.999, 1], include_lowest=True)
    rows = [
        {
            "data": name,
            "confidence up to": str(span.right),
            "changes": f"{len(part):,}",
            "mean confidence": f"{part.confidence.mean():.4f}",
            "share right": f"{part.right.mean():.4f}",
        }
        for (name, span), part in changes.groupby(["data", bins], observed=True)
    ]
    print_table(f"Calibration, {ROWS:,} rows at each noise rate", rows)


def speed_rows(size, folder):
    kind, table = KINDS["TPC-H"], noisy("TPC-H", size, 0.04)
    program, data, voted = folder / "tpch.ddl", folder / "dirty.csv", folder / "voted.csv"
    program.write_text(kind.joint)
    table.to_csv(data, index=False)
    vote = time_command(sys.executable, "-c", MAJORITY_VOTE, data, voted, *kind.columns.split())
    command = time_smln("run", program, "--input", f"T={data}", "--out", folder / "cli")
    call = time_command(sys.executable, "-c", RUN_IN_PYTHON, program, data, folder / "python")
    runs = {
        "majority vote": (vote, voted),
        "smln run": (command, folder / "cli/T.csv"),
        "smln.run": (call, folder / "python/T.csv"),
    }
    for way, (timing, path) in runs.items():
        written = pd.read_csv(path, dtype=str, keep_default_na=False, usecols=kind.columns.split())
        yield {
            "rows": f"{size:,}",
            "way": way,
            "seconds": timing.seconds,
            "CPU seconds": timing.cpu_seconds,
            "peak MB": timing.peak_megabytes,
            "times the vote": timing.seconds / vote.seconds,
            "F1": f"{dirty.score(table[written.columns], clean_tables('TPC-H', size)[0], written)['F1']:.4f}",
        }


def speed(sizes):
    rows = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            rows += speed_rows(size, Path(folder))
    print_table("TPC-H with 4% noise, from CSV to CSV as a whole process", rows)


def main():
    parts = {"noise": by_noise, "size": by_size, "order": by_order, "graph": graph, "calibration": calibration}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in parts:
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--speed", nargs="*", type=int, metavar="ROWS", help="default: 100000 1000000")
    options = vars(parser.parse_args())
    chosen = [name for name in parts if options[name]] or (parts if options["speed"] is None else [])
    repaired("HOSP-like", 2_000, 0.1, KINDS["HOSP-like"].joint)  # so that no timing includes compiling kernels
    for name in chosen:
        parts[name]()
    if options["speed"] is not None:
        speed(options["speed"] or (100_000, 1_000_000))


if __name__ == "__main__":
    main()
