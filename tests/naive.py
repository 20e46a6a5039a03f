"""The slow twin of the compiler and grounder: nested loops and a list of all worlds, sharing no code with smln.

Programs are built from the classes here, and `str` gives their text. A term is a variable's name, `_`, an integer or an
`Op`. A body is evaluated from left to right, so its items must come in an order that allows it.
"""

import math
import operator
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import product

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%": lambda a, b: int(math.fmod(a, b)) if b else None,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
}
AGGREGATES = {
    "COUNT": len,
    "SUM": lambda values: sum(values) if values else None,
    "MIN": lambda values: min(values, default=None),
    "MAX": lambda values: max(values, default=None),
}


def listed(things, separator=", "):
    return separator.join(map(str, things))


def value(term, binding):
    if isinstance(term, Op):
        left, right = value(term.left, binding), value(term.right, binding)
        return None if left is None or right is None else OPERATORS[term.sign](left, right)
    return binding[term] if isinstance(term, str) else term


def unify(terms, row, binding):
    """The binding extended so that the terms give the row, or None. Null joins with nothing."""
    binding = dict(binding)
    for term, cell in zip(terms, row, strict=True):
        if isinstance(term, str) and term not in binding:
            binding |= {} if term == "_" else {term: cell}
        elif cell is None or value(term, binding) != cell:
            return None
    return binding


def matches(body, tables, binding):
    bindings = [binding]
    for item in body:
        bindings = [extended for each in bindings for extended in item.extend(each, tables)]
    return bindings


class Condition:
    """`holds` gives true, false or None."""

    def extend(self, binding, tables):
        return [binding] if self.holds(binding, tables) else []


@dataclass(frozen=True)
class Op(Condition):
    sign: str
    left: object
    right: object

    def __str__(self):
        return f"({self.left} {self.sign} {self.right})"

    def holds(self, binding, tables):
        return value(self, binding)


@dataclass(frozen=True)
class Atom:
    relation: str
    terms: tuple

    def __str__(self):
        return f"{self.relation}({listed(self.terms)})"

    def extend(self, binding, tables):
        return [found for row in tables[self.relation] if (found := unify(self.terms, row, binding)) is not None]

    def holds(self, binding, tables):
        return bool(self.extend(binding, tables))


@dataclass(frozen=True)
class IsNull(Condition):
    term: object

    def __str__(self):
        return f"{self.term} IS NULL"

    def holds(self, binding, tables):
        return value(self.term, binding) is None


@dataclass(frozen=True)
class Not(Condition):
    inner: object

    def __str__(self):
        return f"!{self.inner}"

    def holds(self, binding, tables):
        inner = self.inner.holds(binding, tables)
        return None if inner is None else not inner


@dataclass(frozen=True)
class Either(Condition):
    options: tuple

    def __str__(self):
        return f"[{listed(self.options, '; ')}]"

    def holds(self, binding, tables):
        each = [option.holds(binding, tables) for option in self.options]
        return True if True in each else None if None in each else False


@dataclass(frozen=True)
class Exists(Condition):
    body: tuple

    def __str__(self):
        return f"EXISTS[{listed(self.body)}]"

    def holds(self, binding, tables):
        return bool(matches(self.body, tables, binding))


@dataclass(frozen=True)
class All(Condition):
    atom: Atom
    demand: Condition

    def __str__(self):
        return f"ALL[{self.atom}, {self.demand}]"

    def holds(self, binding, tables):
        return all(self.demand.holds(found, tables) for found in self.atom.extend(binding, tables))


@dataclass(frozen=True)
class Assign:
    variable: str
    term: object

    def __str__(self):
        return f"{self.variable} = {self.term}"

    def extend(self, binding, tables):
        return [binding | {self.variable: value(self.term, binding)}]


@dataclass(frozen=True)
class Optional:
    body: tuple
    binds: tuple

    def __str__(self):
        return f"OPTIONAL[{listed(self.body)}]"

    def extend(self, binding, tables):
        return matches(self.body, tables, binding) or [binding | dict.fromkeys(self.binds)]


@dataclass(frozen=True)
class Rule:
    """With `aggregate`, the head's last term is its argument."""

    head: Atom
    bodies: tuple
    aggregate: str | None = None

    def __str__(self):
        *groups, last = self.head.terms
        head = Atom(self.head.relation, (*groups, f"{self.aggregate}({last})")) if self.aggregate else self.head
        return f"{head} :- {listed(map(listed, self.bodies), '; ')}."

    def rows(self, tables):
        found = (binding for body in self.bodies for binding in matches(body, tables, {}))
        rows = [tuple(value(term, binding) for term in self.head.terms) for binding in found]
        if not self.aggregate:
            return set(rows)
        groups = {row[:-1] for row in rows} if len(self.head.terms) > 1 else {()}
        cells = {group: [row[-1] for row in rows if row[:-1] == group and row[-1] is not None] for group in groups}
        return {(*group, AGGREGATES[self.aggregate](cells[group])) for group in groups}


def derive(strata, inputs):
    """Every table, given rules in groups of which each tests and aggregates only the groups before it."""
    tables = defaultdict(set, inputs)
    for rules in strata:
        while new := [(r.head.relation, row) for r in rules for row in r.rows(tables) - tables[r.head.relation]]:
            for relation, row in new:
                tables[relation].add(row)
    return tables


@dataclass(frozen=True)
class Connective:
    sign: str
    parts: tuple

    def __str__(self):
        return f"!{self.parts[0]}" if self.sign == "!" else f"({listed(self.parts, f' {self.sign} ')})"


@dataclass(frozen=True)
class Some:
    """`EXISTS[...]` in a head."""

    atom: Atom

    def __str__(self):
        return f"EXISTS[{self.atom}]"


@dataclass(frozen=True)
class Weighted:
    """A hard rule has no weight."""

    weight: float | None
    head: object
    bodies: tuple
    conditions: tuple = ()  # on the head's variables too, in every body
    feature: object = None
    distinct: bool = False

    def __str__(self):
        marks = "@hard" if self.weight is None else f"@weight({self.weight})"
        marks += "" if self.feature is None else f" @feature_value({self.feature})"
        bodies = listed((listed((*body, *self.conditions)) for body in self.bodies), "; ")
        return f"{marks} {self.head} {'*' * self.distinct}:- {bodies}." if bodies else f"{marks} {self.head}."


def head_atoms(formula, premises=()):
    """Each atom outside an EXISTS, with the atoms that are left of the `=>` that it follows."""
    if isinstance(formula, Atom):
        yield formula, premises
    elif isinstance(formula, Connective):
        for part in formula.parts:
            yield from head_atoms(part, premises)
            if formula.sign == "=>":
                premises += tuple(atom for atom, _ in head_atoms(part))


def names(*things):
    """The variables of atoms and terms."""
    found = set()
    for thing in things:
        if isinstance(thing, Atom | Op):
            found |= names(*thing.terms) if isinstance(thing, Atom) else names(thing.left, thing.right)
        elif isinstance(thing, str) and thing != "_":
            found.add(thing)
    return found


def truth(formula, leaf):
    """`leaf` gives each atom's value, which may be None for unknown."""
    if not isinstance(formula, Connective):
        return leaf(formula)
    each = [truth(part, leaf) for part in formula.parts]
    if formula.sign in ("!", "=>"):
        each[0] = None if each[0] is None else not each[0]
    if formula.sign == "=":
        return None if None in each else each[0] == each[1]
    decisive = formula.sign != "^"
    return decisive if decisive in each else None if None in each else not decisive


class Model:
    """Markov logic over `rows`, the rows of each `?` relation. A categorical one's key is its first column."""

    def __init__(self, rules, tables, rows, categorical):
        self.tables, self.categorical = tables, categorical
        self.rows = {name: set(each) for name, each in rows.items()}
        while new := [(name, row) for rule in rules for name, row in self._created(rule) if row not in self.rows[name]]:
            for name, row in new:
                self.rows[name].add(row)
        self.factors = [factor for rule in rules for factor in self._factors(rule)]
        choices = defaultdict(list)
        for name, each in self.rows.items():
            for row in each:
                choices[name, row[0] if name in categorical else row].append((name, row))
        self.choices = [options + [None] * (name not in categorical) for (name, _), options in choices.items()]

    def _matches(self, rule):
        return [binding for body in rule.bodies or [()] for binding in matches(body, self.tables, {})]

    def _bindings(self, atoms, given):
        """Each atom's variable exists, and each variable has a value that some atom that mentions it has."""
        free = sorted(names(*atoms) - given.keys())
        cells = {cell for rows in self.rows.values() for row in rows for cell in row}
        for chosen in product(cells, repeat=len(free)):
            binding = given | dict(zip(free, chosen, strict=True))
            present = [atom for atom in atoms if atom.holds(binding, self.rows)]
            ranged = names(*present, *(atom.terms[0] for atom in atoms))
            if ranged >= set(free) and all(atom in present or self._has_key(atom, binding) for atom in atoms):
                yield binding

    def _has_key(self, atom, binding):
        keys = {row[0] for row in self.rows[atom.relation]}
        return atom.relation in self.categorical and value(atom.terms[0], binding) in keys

    def _created(self, rule):
        for given, (atom, premises) in product(self._matches(rule), head_atoms(rule.head)):
            if atom.relation in self.categorical or not names(atom) <= given.keys() | names(*premises):
                continue
            for binding in [given] if names(atom) <= given.keys() else self._drawn(rule, premises, given):
                row = tuple(value(term, binding) for term in atom.terms)
                tested = [c for c in rule.conditions if names(c) <= binding.keys()]
                if None not in row and matches(tested, self.tables, binding):
                    yield atom.relation, row

    def _drawn(self, rule, premises, given):
        """A premise whose absence makes the rule idle draws no conclusion."""
        vital = [p for p in premises if truth(rule.head, lambda leaf, p=p: False if leaf is p else None)]
        return [b for b in self._bindings(premises, given) if all(p.holds(b, self.rows) for p in vital)]

    def _factors(self, rule):
        atoms, factors = [atom for atom, _ in head_atoms(rule.head)], Counter()
        for given in self._matches(rule):
            for binding in self._bindings(atoms, given):
                if matches(rule.conditions, self.tables, binding):
                    feature = 1 if rule.feature is None else value(rule.feature, binding)
                    read = sorted(_read(rule.head) & binding.keys())
                    factors[feature, tuple((name, binding[name]) for name in read)] += 1
        for (feature, binding), count in factors.items():
            scale = None if rule.weight is None else rule.weight * feature * (1 if rule.distinct else count)
            yield rule.head, dict(binding), scale

    def count_worlds(self):
        return math.prod(map(len, self.choices))

    def worlds(self, evidence):
        """Each allowed world, as its true rows, with its score. `evidence` is a list of (relation, row, label)."""
        for chosen in product(*self.choices):
            if any(((name, row) in chosen) != label for name, row, label in evidence):
                continue
            true = {name: [each[1] for each in chosen if each and each[0] == name] for name in self.rows}
            score = 0.0
            for head, binding, scale in self.factors:
                holds = truth(head, lambda leaf, b=binding, t=true: getattr(leaf, "atom", leaf).holds(b, t))
                score += (0 if holds else -math.inf) if scale is None else scale * holds
            if score > -math.inf:
                yield set(chosen), score

    def marginals(self, worlds):
        total = sum(math.exp(score) for _, score in worlds)
        return {
            name: {row: sum(math.exp(s) for world, s in worlds if (name, row) in world) / total for row in rows}
            for name, rows in self.rows.items()
        }


def _read(formula):
    if isinstance(formula, Connective):
        return set().union(*map(_read, formula.parts))
    return names(getattr(formula, "atom", formula))
