"""Finding duplicates with no labels, on simulated people and companies, beside Splink where it is installed.

python -m tests.benchmarks.duplicates [ROWS ...]
python -m tests.benchmarks.duplicates --febrl PEOPLE.csv TRUTH.csv     (TRUTH has the columns id and person)
"""

import argparse
import importlib.util
import random
import string
import sys
import tempfile
from itertools import accumulate, combinations
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from tests.benchmarks.timing import print_table, time_command, time_smln

# For each kind of table, each rule's columns; one that ends in ~ need only be alike.
RULES = {
    "people": ["first~ last~ born", "first~ last~ street~", "last~ zip born", "first~ city zip", "phone"],
    "companies": ["name~ city", "street~ zip", "phone", "site"],
    "febrl": [
        "given_name~ surname~ date_of_birth",
        "given_name~ surname~ address_1~",
        "address_1~ suburb~ street_number",
        "postcode date_of_birth",
        "soc_sec_id",
    ],
}
_SYLLABLES = [a + b + c for a in "bcdfghjklmnprstvwz" for b in "aeiou" for c in ("", "", "n", "r", "l", "s")]
_SHORT = {"Street": "St.", "Road": "Rd", "Avenue": "Ave", "Corporation": "Corp.", "Limited": "Ltd", "Company": "Co."}


class Simulation:
    """Names follow a power law, a postcode has one city, and households or offices share an address."""

    def __init__(self, rows, seed):
        self.random = random.Random(seed)
        self.first, self.last, self.road = (self._vocabulary(size) for size in (2000, 2000 + rows // 10, 3000))
        cities = self._vocabulary(50 + rows // 200)
        self.places = [(cities(), self._digits(5)) for _ in range(100 + rows // 50)]

    def _vocabulary(self, size):
        words = ["".join(self.random.choices(_SYLLABLES, k=self.random.choice((2, 2, 3)))).title() for _ in range(size)]
        weights = list(accumulate(1 / (rank + 10) for rank in range(size)))
        return lambda: self.random.choices(words, cum_weights=weights)[0]

    def _digits(self, count):
        return "".join(self.random.choices(string.digits, k=count))

    def _address(self):
        city, code = self.random.choice(self.places)
        street = f"{self.random.randint(1, 300)} {self.road()} {self.random.choice(['Street', 'Road', 'Avenue'])}"
        return {"street": street, "city": city, "zip": code}

    def people(self):
        home = {"last": self.last(), **self._address(), "phone": self._digits(10)}
        for _ in range(self.random.choice((1, 1, 1, 2, 3))):
            born = "{}-{:02}-{:02}".format(*(self.random.randint(*ends) for ends in ((1930, 2010), (1, 12), (1, 28))))
            own_phone = {"phone": self._digits(10)} if self.random.random() < 0.7 else {}
            yield {"first": self.first(), "born": born, **home, **own_phone}

    def companies(self):
        office = self._address()
        for _ in range(self.random.choice((1, 1, 1, 2, 5))):
            words = [self.last(), self.road(), self.random.choice(["Corporation", "Limited", "Company"])]
            yield {
                "name": " ".join(words),
                **office,
                "phone": self._digits(10),
                "site": f"{words[0]}{words[1]}.example",
            }

    def _damaged(self, text):
        draw, at = self.random.random(), self.random.randrange(len(text))
        if draw < 0.07:
            return None
        if draw < 0.19:
            letter = self.random.choice(string.digits if text[at].isdigit() else string.ascii_lowercase)
            return text[:at] + self.random.choice(("", letter, letter + text[at])) + text[at + 1 :]
        if draw < 0.27:
            return text[0] + "." if text.isalpha() and draw < 0.21 else " ".join(_SHORT.get(w, w) for w in text.split())
        return text.upper() if draw < 0.3 else text

    def copy(self, thing):
        moved = self._address() if self.random.random() < 0.08 else {}
        new_phone = {"phone": self._digits(10)} if self.random.random() < 0.1 else {}
        return {name: self._damaged(text) for name, text in {**thing, **moved, **new_phone}.items()}


def simulated(kind, rows, seed=0):
    """A table, and the thing that each row describes. One phone number in fifty is a placeholder."""
    simulation, records = Simulation(rows, seed), []
    while len(records) < rows:
        for thing in getattr(simulation, kind)():
            copies = [simulation.copy(thing) for _ in range(simulation.random.choice((0, 0, 0, 0, 1, 1, 2, 4)))]
            number = len(records)
            records += [{**record, "thing": number} for record in (thing, *copies)]
    table = pd.DataFrame(records[:rows]).sample(frac=1, random_state=seed, ignore_index=True)
    table.loc[::50, "phone"] = "000-0000"
    return table.drop(columns="thing"), table.thing


def pair_scores(clusters, things):
    def pairs(*labels):
        sizes = pd.DataFrame(dict(enumerate(map(list, labels)))).value_counts()
        return int((sizes * (sizes - 1) // 2).sum())

    right, claimed, true = pairs(clusters, things), pairs(clusters), pairs(things)
    return {"precision": right / max(1, claimed), "recall": right / true, "F1": 2 * right / (claimed + true)}


def _columns(kind):
    return list(dict.fromkeys(word.rstrip("~") for rule in RULES[kind] for word in rule.split()))


def _program(kind):
    lines = [f'@input("rows.csv") Row(@key id int, {", ".join(f"{name} text" for name in _columns(kind))}).']
    lines.append("@equivalence Same?(a int, b int).")
    for rule in RULES[kind]:
        tests = ("Row[{0}] {1} Row[{0}]".format(word.rstrip("~"), "~" if "~" in word else "=") for word in rule.split())
        lines.append(f"md {', '.join(tests)} -> Same.")
    return "\n".join(lines)


def _run_splink(kind, folder):
    """Splink's usual recipe, on the same columns. It blocks on equality, so it gets every two columns of each rule."""
    import splink.comparison_library as library
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    table = pd.read_csv(folder / "rows.csv", dtype=dict.fromkeys(_columns(kind), object)).replace("000-0000", None)
    rules = [rule.replace("~", "").split() for rule in RULES[kind]]
    blocks = list(dict.fromkeys(pair for rule in rules for pair in combinations(rule, min(2, len(rule)))))
    comparisons = [
        library.DamerauLevenshteinAtThresholds(name, [1, 2]).configure(term_frequency_adjustments=True)
        for name in _columns(kind)
    ]
    settings = SettingsCreator(
        "dedupe_only", comparisons, [block_on(*block) for block in blocks], unique_id_column_name="id"
    )
    linker = Linker(DuckDBAPI().register(table), settings)
    linker.training.estimate_probability_two_random_records_match([block_on(*rule) for rule in rules], recall=0.9)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for block in (blocks[0], blocks[-1]):
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(*block))
    pairs = linker.inference.predict(threshold_match_probability=0.5)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.5).as_pandas_dataframe()
    clusters.rename(columns={"id": "member", "cluster_id": "cluster"}).to_csv(folder / "splink.csv", index=False)


def _measured(kind, table, things):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table[_columns(kind)].to_csv(folder / "rows.csv", index_label="id")
        (folder / "same.ddl").write_text(_program(kind))
        runs = {
            "smln": (time_smln("run", folder / "same.ddl", "--quiet", "--out", folder / "out"), "out/Same.clusters.csv")
        }
        if importlib.util.find_spec("splink"):
            command = sys.executable, "-m", __spec__.name, "--splink", kind, folder
            runs["Splink"] = time_command(*command), "splink.csv"
        for tool, (timing, path) in runs.items():
            ids = table.index.to_series()
            clusters = ids.map(pd.read_csv(folder / path, index_col="member").cluster).fillna(ids)
            scores = {name: f"{score:.4f}" for name, score in pair_scores(clusters, things).items()}
            yield {"table": kind, "rows": len(table), "tool": tool, **scores, **vars(timing)}


def _search_recall(kind, table, things):
    """The share of alike pairs of distinct texts that the search for large tables finds.

    One figure is against trying all pairs for 1,000 texts, and the other is for the texts of true duplicates.
    """
    from smln.repair.matching.neighbours import neighbours
    from smln.repair.matching.similarity import DEFAULT_FLOOR, Spellings

    for name in dict.fromkeys(word[:-1] for rule in RULES[kind] for word in rule.split() if "~" in word):
        codes, texts = pd.factorize(table[name], sort=True)
        spellings, every = Spellings(np.array(texts, object)), np.arange(len(texts))
        with mock.patch("smln.repair.matching.neighbours._MOST_COMPARED", 0):
            found = np.ravel_multi_index(neighbours(spellings, every, every, DEFAULT_FLOOR), (len(texts),) * 2)
        with mock.patch("smln.repair.matching.neighbours._MOST_COMPARED", np.inf):
            sample = neighbours(spellings, every[:: 1 + len(texts) // 1000], every, DEFAULT_FLOOR)
        rows = pd.DataFrame({"code": codes, "thing": list(things)})[codes >= 0].drop_duplicates()
        duplicates = rows.merge(rows, on="thing")[["code_x", "code_y"]].to_numpy().T
        line = {"table": kind, "column": name, "texts": len(texts)}
        for title, (a, b) in (("of all", sample), ("of duplicates", duplicates)):
            alike = (a != b) & (spellings.similarity(a, b) >= DEFAULT_FLOOR)
            line[title] = np.isin((a * len(texts) + b)[alike], found).mean()
        yield line


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", type=int, default=[5000, 50_000])
    parser.add_argument("--febrl", nargs=2, type=Path)
    parser.add_argument("--recall", action="store_true", help="measure only what blocking on `~` misses")
    parser.add_argument("--splink", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.splink:
        _run_splink(options.splink[0], Path(options.splink[1]))
        return
    if options.febrl:
        table, truth = (pd.read_csv(path, dtype=str).set_index("id") for path in options.febrl)
        cases = [("febrl", table.reset_index(), truth.person[table.index])]
    else:
        cases = ((kind, *simulated(kind, rows)) for kind in ("people", "companies") for rows in options.rows)
    if options.recall:
        print_table("The search for alike texts", [row for case in cases for row in _search_recall(*case)])
    else:
        print_table("Duplicates, as whole processes", [row for case in cases for row in _measured(*case)])


if __name__ == "__main__":
    main()
