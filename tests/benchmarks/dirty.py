"""Simulated clean tables, and noise to put in them. Every cell is text, and a blank is None."""

import shutil
import string
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from tests.commandline import environment

_SYLLABLES = np.array([a + b + c for a in "bcdfghklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "l")], object)
_LETTERS = string.ascii_lowercase + string.digits
_TPCH_ORDERS = 1_500_000  # at scale factor 1


def words(random, count, syllables=3):
    return random.choice(_SYLLABLES, (count, syllables)).sum(axis=1)


def numbers(random, count, digits):
    """All different."""
    return (random.choice(9 * 10 ** (digits - 1), count, replace=False) + 10 ** (digits - 1)).astype(str).astype(object)


def skewed(random, values, count):
    """Indices below `values`, the low ones commoner."""
    weights = 1 / np.arange(10, values + 10)
    return random.choice(values, count, p=weights / weights.sum())


def hospitals(rows, seed=0):
    """Like HOSP: a row for each hospital and measure, about 25 to a hospital. Also the master table of zip codes."""
    random, count = np.random.default_rng(seed), max(4, rows // 25)
    states = random.choice([a + b for a in string.ascii_uppercase for b in string.ascii_uppercase], 50, replace=False)
    cities = pd.DataFrame({"city": words(random, 2 * count), "state": states[skewed(random, 50, 2 * count)]})
    cities["county"] = cities.groupby("state").state.transform(
        lambda part: random.choice(words(random, len(part) // 3 + 1, 2), len(part))
    )
    zips = cities.iloc[skewed(random, len(cities), min(4 * count, 43_000))].reset_index(drop=True)
    zips["zip"] = numbers(random, len(zips), 5)
    places = zips.iloc[random.integers(len(zips), size=count)].reset_index(drop=True)
    places.insert(0, "provider", numbers(random, count, 6))
    places.insert(1, "name", words(random, count) + random.choice([" hospital", " medical center"], count))
    places.insert(2, "address", numbers(random, count, 5) + " " + words(random, count, 2) + " street")
    places["phone"] = numbers(random, count, 10)
    measures = pd.DataFrame({"measure": "m-" + words(random, 40, 2) + np.arange(40).astype(str).astype(object)})
    measures["measure_name"] = "patients given " + words(random, 40, 4)
    measures["condition"] = random.choice(words(random, 6, 4), 40)
    place, measure = np.divmod(np.sort(random.choice(count * 40, rows, replace=False)), 40)
    table = places.iloc[place].reset_index(drop=True).join(measures.iloc[measure].reset_index(drop=True))
    table["score"] = random.integers(40, 101, rows).astype(str)
    return table.astype(object), zips[["zip", "state"]].astype(object)


def tpch(rows, folder):
    """TPC-H's customers joined to their orders."""
    generator = shutil.which("tpchgen-cli", path=environment()["PATH"])
    if not generator:
        sys.exit("The TPC-H data needs `pip install tpchgen-cli`.")
    folder = Path(folder) / f"tpch{rows}"
    options = ["-s", str(rows / _TPCH_ORDERS), "--tables", "customer,orders", "--output-dir", folder]
    subprocess.run([generator, "parquet", *options], check=True, capture_output=True)
    joined = "FROM read_parquet(?) JOIN read_parquet(?) ON c_custkey = o_custkey ORDER BY o_orderkey"
    paths = [str(folder / f"{name}.parquet") for name in ("customer", "orders")]
    return duckdb.execute(f"SELECT COLUMNS(*)::text FROM ({joined})", paths).df().astype(object)


def papers(authors, seed=0):
    """A row for each paper of each author, who has ten or more and moves about every six years."""
    random = np.random.default_rng(seed)
    author, year = np.divmod(np.arange(authors * 20), 20)
    posts = np.cumsum((year == 0) | (random.random(len(year)) < 1 / 6))
    at = np.repeat(np.arange(authors) * 20, 9 + random.geometric(1 / 12, authors))
    span = random.integers(5, 21, authors)[at // 20]
    at = np.sort(at + random.integers(span))
    # In the year of a move, half the papers still carry the old affiliation.
    post = posts[at - ((year[at] > 0) & (random.random(len(at)) < 0.5))]
    names = "university of " + words(random, 500)
    affiliation = names[skewed(random, len(names), posts[-1] + 1)][post]
    columns = {"paper": np.arange(len(at)), "author": author[at], "year": 1995 + year[at], "affiliation": affiliation}
    return pd.DataFrame(columns).astype(str).astype(object)


def without_edges(clean, seed=0):
    """Blanks affiliations with more than three papers: one for 37% of authors, and each further one less often."""
    random = np.random.default_rng(seed)
    frequent = clean[clean.groupby(["author", "affiliation"]).paper.transform("size") > 3].sample(
        frac=1, random_state=seed
    )
    wanted = random.geometric(0.37, clean.author.nunique())[frequent.author.astype(int)]
    dirty = clean.copy()
    dirty.loc[frequent.index[frequent.groupby("author").cumcount() < wanted], "affiliation"] = None
    return dirty


def with_noise(clean, columns, rate, seed=0):
    """In equal parts: blanks, other values of the column, and one-letter typos."""
    random, dirty = np.random.default_rng(seed), clean.copy()
    for column in columns:
        values = clean[column].to_numpy(object, copy=True)
        blanks, swaps, typos = np.array_split(random.choice(len(values), round(rate * len(values)), replace=False), 3)
        values[swaps] = random.choice(pd.unique(values), len(swaps))
        values[typos] = [_typo(random, value) for value in values[typos]]
        values[blanks] = None
        dirty[column] = pd.Series(values, clean.index, object)
    return dirty


def _typo(random, value):
    at = random.integers(len(value))
    return value[:at] + _LETTERS[random.integers(len(_LETTERS))] + value[at + 1 :]


def score(dirty, clean, repaired):
    """A change is right only if it writes the clean value."""
    dirty, clean, repaired = (table[dirty.columns].fillna("").to_numpy(object) for table in (dirty, clean, repaired))
    wrong, changed = dirty != clean, repaired != dirty
    right, changes, errors = (int(cells.sum()) for cells in (changed & (repaired == clean), changed, wrong))
    return {
        "precision": right / max(1, changes),
        "recall": right / max(1, errors),
        "F1": 2 * right / max(1, errors + changes),
        "broken": int((changed & ~wrong).sum()),
    }
