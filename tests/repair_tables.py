"""Small tables and rules as repair tasks, and generated tables with noise."""

from __future__ import annotations

import string
from dataclasses import dataclass, replace

import numpy as np

from smln.backends.auto import solve
from smln.backends.protocol import Request
from smln.errors import Origin, Source, Span
from smln.graph.simplify import reduce
from smln.quality import Strength
from smln.repair.cells import NULL, Agreement, Dictionary, Field, Side, Task
from smln.repair.decide import decide
from smln.repair.model import RepairModel, prepare

SOFT, HARD = Strength(), Strength(hard=True)


def origin(label):
    return Origin(Span(Source("test.ddl", label), 0, len(label)), label)


class Tables:
    """Columns by name. `M.zip` is a column of the master table M, and shares its dictionary with `zip`."""

    def __init__(self, columns, fixed=(), vocabulary=(), trusted=(), pinned=()):
        self.columns, self.names = columns, list(columns)
        self.fields = tuple(self._field(name, name in fixed, name in vocabulary, trusted, pinned) for name in columns)

    def _field(self, name, fixed, vocabulary, trusted, pinned):
        table, _, column = name.rpartition(".")
        alike = (values for other, values in self.columns.items() if other.rpartition(".")[2] == column)
        texts = sorted({value for values in alike for value in values} - {None})
        code = {text: index for index, text in enumerate(texts)}
        codes = np.array([code.get(value, NULL) for value in self.columns[name]], np.int32)
        rows = np.arange(len(codes))
        return Field(
            table or "T",
            column,
            codes,
            Dictionary(np.array(texts, object), np.ones(len(texts), bool), None),
            changeable=not table and not fixed,
            trusted=(np.isin(rows, trusted) | bool(table)) & (codes != NULL),
            pinned=np.isin(rows, [row for where, row in pinned if where == name]),
            vocabulary=vocabulary,
        )

    def code(self, name, text):
        return self.fields[self.names.index(name)].values.texts.tolist().index(text)

    def rule(self, text, strength=SOFT):
        """`a b=x -> c d`, `a=x -> c=y`, or two such sides with `|` between."""
        sides, values = [], None
        for side in text.split("|"):
            left, right = ([word.partition("=") for word in part.split()] for part in side.split("->"))
            keys = tuple(self.names.index(name) for name, _, value in left if not value)
            constants = tuple((self.names.index(name), self.code(name, value)) for name, _, value in left if value)
            sides.append(Side(keys, tuple(self.names.index(name) for name, _, _ in right), constants))
            values = tuple(self.code(name, value) for name, _, value in right if value) or None
        return Agreement(origin(text), strength, tuple(sides), values)

    def task(self, *rules, strength=SOFT):
        return Task(self.fields, tuple(self.rule(rule, strength) for rule in rules))

    def repaired(self, *rules, strength=SOFT, **options):
        return self.solved(self.task(*rules, strength=strength), **options)

    def solved(self, task, min_confidence=0.5, most_probable=False, extra=lambda _: ()):
        request = Request(map=most_probable)
        model = prepare(task, request)
        graph = replace(model.graph, rules=(*model.graph.rules, *extra(model)))
        reduction = reduce(graph.offsets, graph.allowed, graph.hard_terms())
        values = reduction.expand(
            solve(reduction.problem(graph.soft_terms()), request, approximate=True).solution.values
        )
        result = Result(model, {}, {}, {})
        for changes in decide(task, model, values, min_confidence, request):
            for row, code, chance, why in zip(
                changes.rows, changes.codes, changes.confidences, changes.rules, strict=True
            ):
                cell = self.names[changes.field], int(row)
                result.changes[cell] = self.fields[changes.field].values.texts[code]
                result.confidences[cell] = chance
                result.rules[cell] = {each.label for each in changes.explanations[why]}
        return result


@dataclass(frozen=True)
class Result:
    """The dictionaries go by (column, row)."""

    model: RepairModel
    changes: dict
    confidences: dict
    rules: dict


def table(header, *rows, master=(), **options):
    """From rows of words, with `_` for null. `master` is another header with its rows."""
    columns = {}
    for names, *lines in filter(None, [(header, *rows), master]):
        for index, name in enumerate(names.split()):
            columns[name] = [None if (word := line.split()[index]) == "_" else word for line in lines]
    return Tables(columns, **options)


def words(random, count, length=9):
    return ["".join(letters) for letters in random.choice(list(string.ascii_lowercase), (count, length))]


def shops(seed, count=150, rows=1500):
    """Clean rows in which `shop` decides the rest, and `zip` decides `city`."""
    random = np.random.default_rng(seed)
    ids, names, zips, cities = words(random, count, 6), words(random, count), words(random, 60, 5), words(random, 20)
    zip_of, shop = random.integers(len(zips), size=count), random.integers(count, size=rows)
    return {
        "shop": [ids[each] for each in shop],
        "name": [names[each] for each in shop],
        "zip": [zips[zip_of[each]] for each in shop],
        "city": [cities[zip_of[each] % len(cities)] for each in shop],
    }


def spoiled(columns, rate, seed):
    """With blanks, other values of the column and typos, in equal parts."""
    random, dirty = np.random.default_rng(seed), {name: list(values) for name, values in columns.items()}
    for name, values in columns.items():
        for row in np.flatnonzero(random.random(len(values)) < rate):
            value, at = values[row], random.integers(len(values[row]))
            typo = value[:at] + words(random, 1, 1)[0] + value[at + 1 :]
            dirty[name][row] = (None, values[random.integers(len(values))], typo)[random.integers(3)]
    return dirty
