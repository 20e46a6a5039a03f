"""Extraction: the experiments of the paper on top-k queries over a semi-CRF, then re-ranking and speed.

python -m tests.benchmarks.extraction models|lengths|projections [FOLDER]     (models needs python-crfsuite)
python -m tests.benchmarks.extraction reranking
python -m tests.benchmarks.extraction speed [RECORDS ...]

FOLDER has records.csv (id, text) and spans.csv (id, start, end, label). Without it, addresses are simulated.
"""

import csv
import random
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import smln
from tests.addresses import LABELS, noisy_address, towns
from tests.benchmarks.timing import print_table, time_call, time_command, time_smln

SEEDS = range(3)  # each figure is the mean over so many random splits
PLACES = towns(1000)
TABLES = "Record(@key id int, text text). Span(id int, start int, end int, label text).\n"


@dataclass(frozen=True)
class Data:
    name: str
    texts: list
    spans: list  # of each text
    strong: float  # the share that the paper's strong model learns from; the weak one has a tenth
    mass: float  # the probability that its stored parses cover

    @property
    def labels(self):
        return sorted({label for spans in self.spans for *_, label in spans})

    @property
    def models(self):
        return {"strong": self.strong, "weak": 0.1}

    def split(self, share, seed):
        """The examples, and the texts to score. Those are the same for both models."""
        order = random.Random(seed).sample(range(len(self.texts)), len(self.texts))
        return order[: round(share * len(order))], order[round(self.strong * len(order)) :]

    def run(self, shown, marks="", rules="", inputs=None, **settings):
        program = program_of(self.labels, marks) + rules
        spans = [(i, *span) for i in shown for span in self.spans[i]]
        return smln.run(program, {"Record": list(enumerate(self.texts)), "Span": spans, **(inputs or {})}, **settings)


def program_of(labels, marks=""):
    fields = ", ".join(f"`{label}` text" for label in labels)
    return f"{TABLES}Parsed?(@key id int, {fields}).\n@examples(Span) {marks} extract Parsed from Record[text].\n"


def simulated(count=770, typos=0.05):
    texts, spans, values = zip(*(noisy_address(seed, PLACES, typos) for seed in range(count)), strict=True)
    return Data("simulated addresses", texts, spans, strong=0.5, mass=0.96), values


def load(folder=None):
    if folder is None:
        return simulated()[0]
    records, rows = (
        list(csv.DictReader(Path(folder, name).read_text("utf-8").splitlines(keepends=True)))
        for name in ("records.csv", "spans.csv")
    )
    spans = {record["id"]: [] for record in records}
    for row in rows:
        spans[row["id"]].append((int(row["start"]), int(row["end"]), row["label"]))
    return Data(Path(folder).name, [record["text"] for record in records], list(spans.values()), strong=0.3, mass=0.93)


def mean_of(rows):
    return {name: statistics.fmean(row[name] for row in rows) for name in rows[0]}


def best_spans(result):
    found = {}
    for row in result["Parsed.spans"]:
        if row["rank"] == 1:
            found.setdefault(row["id"], []).append((row["start"], row["end"], row["label"]))
    return found


def scores(data, held, found):
    """So that neither method's own tokens matter, a span is the words whose first letter or digit it holds."""
    words = {i: [word.start() for word in re.finditer(r"[^\W_]\S*", data.texts[i])] for i in held}

    def spans(source):
        each = ((i, y, tuple(at for at in words[i] if start <= at < end)) for i in held for start, end, y in source(i))
        return {span for span in each if span[2]}

    def tokens(spans):
        return {(i, label, at) for i, label, places in spans for at in places}

    def f1(ours, true):
        return 200 * len(ours & true) / (len(ours) + len(true))

    ours, true = spans(lambda i: found.get(i, [])), spans(data.spans.__getitem__)
    right = 100 - 100 * len({i for i, *_ in ours ^ true}) / len(held)
    return {"token F1": f1(tokens(ours), tokens(true)), "span F1": f1(ours, true), "records right, %": right}


def models(folder=None):
    from tests.benchmarks.token_crf import TokenCrf

    data = load(folder)
    data.run(range(20))  # loads the kernels

    def semi_crf(shown, held):
        timing, result = time_call(data.run, shown, threads=1)
        return scores(data, held, best_spans(result)) | {"train and parse, CPU s": timing.cpu_seconds}

    def training(shown):
        own = Data("", *([each[i] for i in shown] for each in (data.texts, data.spans)), 1, 1)
        return {"train, CPU s": time_call(own.run, range(len(shown)), threads=1)[0].cpu_seconds}

    def bceu(shown, held):
        learning, crf = time_call(TokenCrf, [data.texts[i] for i in shown], [data.spans[i] for i in shown])
        parsing, found = time_call(lambda: dict(enumerate(map(crf.spans, data.texts))))
        both = learning.cpu_seconds + parsing.cpu_seconds
        return scores(data, held, found) | {"train and parse, CPU s": both, "train, CPU s": learning.cpu_seconds}

    methods = {"semi-CRF": lambda shown, held: semi_crf(shown, held) | training(shown), "BCEU CRF": bceu}
    rows = [
        {"model": model, "examples": len(data.split(share, 0)[0]), "method": name}
        | mean_of([method(*data.split(share, seed)) for seed in SEEDS])
        for model, share in data.models.items()
        for name, method in methods.items()
    ]
    print_table(f"Semi-CRF and BCEU CRF: {data.name}", rows)


def lengths(folder=None):
    data = load(folder)
    splits = [data.split(data.strong, seed) for seed in SEEDS]
    rows = [
        {"L": limit or "unlimited"}
        | mean_of([scores(data, held, best_spans(data.run(shown, mark))) for shown, held in splits])
        for limit in (4, 5, 6, None)
        for mark in [f"@max_length({limit})" if limit else ""]
    ]
    print_table(f"The longest segment, strong model: {data.name}", rows)


def squared_errors(data, shown, held):
    """The mean of (1 - p)^2, where p is what the stored rows give the true values of some labels."""
    parses = {i: [] for i in range(len(data.texts))}
    for row in data.run(shown, f"@top({data.mass})")["Parsed"]:
        parses[row["id"]].append(row)

    def letters(value):  # a field's value has lost the separators that its spans hold
        return "".join(filter(str.isalnum, value or ""))

    errors = {}
    for i in held:
        true = {label: "" for *_, label in data.spans[i]}
        for start, end, label in sorted(data.spans[i]):
            true[label] += letters(data.texts[i][start:end])
        right = [{label for label in true if letters(row[label]) == true[label]} for row in parses[i]]
        best = next(own for own, row in zip(right, parses[i], strict=True) if row["rank"] == 1)
        for size in range(1, min(len(true), 4) + 1):
            asked = list(map(set, combinations(true, size)))
            rows = list(zip(right, parses[i], strict=True))
            chances = {
                "top-1": [labels <= best for labels in asked],
                "top-k": [sum(row["probability"] for own, row in rows if labels <= own) for labels in asked],
            }
            for stored, each in chances.items():
                errors.setdefault(f"{stored}, {size}", []).append(statistics.fmean((1 - p) ** 2 for p in each))
    means = {name: statistics.fmean(errors[name]) for name in sorted(errors)}
    covered = statistics.fmean(sum(row["probability"] for row in parses[i]) for i in held)
    return means | {"rows a text": statistics.fmean(len(parses[i]) for i in held), "their probability": covered}


def projections(folder=None):
    data = load(folder)
    rows = [
        {"model": model} | mean_of([squared_errors(data, *data.split(share, seed)) for seed in SEEDS])
        for model, share in data.models.items()
    ]
    print_table(f"Squared error on projections of 1 to 4 of a text's labels: {data.name}", rows)


PLACE = """
@master Zip(@key zip text, city text).
Town(c) :- Zip(_, c).
@output Place(@key id int, house text, street text, city text, zip text).
Place(i, h, s, c, z) :- Parsed(id: i, house: h, street: s, city: c, zip: z).
"""
RERANK = """
@weight(6) Parsed(id: i, city: c) :- Town(c).
@weight(6) Parsed(id: i, city: c, zip: z) :- Zip(z, c).
"""
REPAIR = """
md Place[zip] = Zip[zip] -> Place[city] = Zip[city].
@master Sole(city text, zip text).
Sole(c, z) :- Zip(z, c), !EXISTS[Zip(other, c), other != z].
md Place[city] = Sole[city] -> Place[zip] = Sole[zip].
"""


def reranking():
    data, truth = simulated(2000)
    methods = {
        "best parse": ("", ""),
        "best parse, repaired": ("", REPAIR),
        "re-ranked": ("@top(10)", RERANK),
        "re-ranked, repaired": ("@top(10)", RERANK + REPAIR),
        "lexicon, repaired": ("@lexicon(city = Town)", REPAIR),
        "lexicon, re-ranked, repaired": ("@lexicon(city = Town) @top(10)", RERANK + REPAIR),
    }

    def right(marks, rules, shown, held):
        result = data.run(shown, f"@once({', '.join(LABELS)}) {marks}", PLACE + rules, {"Zip": PLACES})
        rows = {int(row["id"]): row for row in result["Place"]}
        # A zip code that the line leaves out is not scored.
        hits = [{y: v is None or rows[i][y] == v for y, v in zip(LABELS, truth[i], strict=True)} for i in held]
        return mean_of(
            [{name: 100 * hit for name, hit in (own | {"record": all(own.values())}).items()} for own in hits]
        )

    rows = [
        {"examples": len(data.split(share, 0)[0]), "method": name}
        | mean_of([right(*method, *data.split(share, seed)) for seed in SEEDS])
        for share in (0.015, 0.15)
        for name, method in methods.items()
    ]
    print_table("Fields right, %, on simulated addresses with a typo in 5% of cities and of zip codes", rows)


FROM_PYTHON = "import smln, sys; p, r, m, o = sys.argv[1:]; smln.run(p, {'Record': r}, model=m, out=o)"


def speed(*sizes):
    data, rows = simulated()[0], []
    with tempfile.TemporaryDirectory() as name:
        program, records, model, out = (Path(name, each) for each in ("parse.ddl", "records.csv", "model", "out"))
        data.run(range(385), save_model=model)
        program.write_text(f'@input("records.csv") {program_of(data.labels)}')
        for size in map(int, sizes or (100_000, 1_000_000)):
            with records.open("w", newline="") as file:
                csv.writer(file).writerows([("id", "text"), *((i, noisy_address(i, PLACES)[0]) for i in range(size))])
            timings = {
                "CLI": time_smln("run", program, "--model", model, "--out", out, repeats=3),
                "Python": time_command(sys.executable, "-c", FROM_PYTHON, program, records, model, out, repeats=3),
            }
            rows += [
                {"records": f"{size:,}", "from": way, "seconds": timing.seconds, "CPU s": timing.cpu_seconds}
                | {"peak MB": timing.peak_megabytes, "records a second": size / timing.seconds}
                for way, timing in timings.items()
            ]
        print_table("A saved model, CSV to CSV, whole process, median of 3", rows)
        parser = smln.Parser(model)
        seconds = statistics.median(time_call(parser.parse, text)[0].seconds for text in data.texts)
        print_table("One string through smln.Parser", [{"strings": len(data.texts), "median, ms": 1000 * seconds}])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (models, lengths, projections, reranking, speed)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
