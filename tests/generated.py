"""Random programs and data, in the terms of `tests/naive.py`. Values are few, so that joins match."""

from itertools import count

from tests import naive
from tests.naive import All, Assign, Atom, Connective, Either, Exists, IsNull, Not, Op, Optional, Rule, Some, Weighted

INPUTS = {"P": 1, "Q": 2, "R": 2}
RANDOM = {"A": 1, "B": 2, "T": 2, "U": 2, "V": 3}
CATEGORICAL = {"T", "U", "V"}


def declaration(name, arity, mark=""):
    columns = ", ".join(f"{column} int" for column in "abc"[:arity])
    return f"{name}{mark}({'@key ' * (name in CATEGORICAL)}{columns})."


class Generator:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self._numbers = count()

    def chance(self, probability):
        return self.random.random() < probability

    def several(self, least, most, make):
        return tuple(make() for _ in range(self.random.randint(least, most)))

    def rows(self, arity, least, most, cells=(0, 0, 1, 1, 2, 2, None)):
        return list(self.several(least, most, lambda: tuple(self.pick(cells) for _ in range(arity))))

    def inputs(self):
        return {name: self.rows(arity, 0 if self.chance(0.1) else 3, 6) for name, arity in INPUTS.items()}

    def fresh(self, bound):
        bound.append(f"n{next(self._numbers)}")
        return bound[-1]

    def term(self, bound):
        if not bound or self.chance(0.15):
            return self.pick([0, 1, 2])
        if self.chance(0.2):
            return Op("%", Op(self.pick("+-*"), self.pick(bound), self.term(bound)), 3)
        return self.pick(bound)

    def atom(self, relations, bound, binds=True):
        name, terms = self.pick(sorted(relations)), []
        for _ in range(relations[name]):
            if binds and (not bound or self.chance(0.55)):
                terms.append(self.fresh(bound))
            else:
                terms.append("_" if self.chance(0.25) else self.term(bound))
        return Atom(name, tuple(terms))

    def comparison(self, bound):
        return Op(self.pick(["=", "!=", "!=", "<", "<=", ">"]), self.pick(bound or [1]), self.term(bound))

    def condition(self, relations, bound, depth):
        kind = self.pick(["compare", "null", "absent"] + ["not", "either", "exists", "all"] * (depth > 0))
        if kind in ("compare", "null"):
            return self.comparison(bound) if kind == "compare" else self.pick([IsNull, _known])(self.term(bound))
        if kind == "absent":
            return Not(self.atom(relations, bound, binds=False))
        if kind == "not":
            return Not(self.condition(relations, bound, depth - 1))
        if kind == "either":
            return Either(self.several(2, 2, lambda: self.condition(relations, bound, depth - 1)))
        inner = list(bound)
        if kind == "exists":
            return Exists(self.body(relations, relations, inner, depth - 1))
        return All(self.atom(relations, inner), self.condition(relations, inner, depth - 1))

    def body(self, readable, complete, bound, depth=2):
        """Only the `complete` relations are tested. Adds its variables to `bound`."""
        items = list(self.several(1, 2, lambda: self.atom(readable, bound)))
        while self.chance(0.35):
            if depth and self.chance(0.6):
                before = len(bound)
                inner = self.body(complete, complete, bound, depth - 1)
                items.append(Optional(inner, tuple(bound[before:])))
            else:
                term = self.term(bound)
                items.append(Assign(self.fresh(bound), term))
        while self.chance(0.35):
            items.append(self.condition(complete, bound, depth))
        return tuple(items)

    def body_for(self, wanted, readable, complete, depth=2):
        bound = []
        items = self.body(readable, complete, bound, depth)
        return (*items, *(Assign(name, self.term(bound)) for name in wanted))

    def rule(self, name, arity, readable, complete, aggregate=None):
        terms = tuple("xyz"[:arity])
        bodies = self.several(1, 2, lambda: self.body_for(terms, readable, complete))
        return Rule(Atom(name, terms), bodies, aggregate)

    def strata(self):
        """Groups of rules, and the arity of every relation that they derive."""
        complete, strata = dict(INPUTS), []
        for level in range(self.random.randint(1, 3)):
            own = {f"D{level}{letter}": self.pick([1, 2, 2]) for letter in self.pick(["a", "ab"])}
            rules = []
            for name, arity in own.items():
                aggregate = self.pick(sorted(naive.AGGREGATES)) if self.chance(0.3) else None
                rules.append(self.rule(name, arity, complete, complete, aggregate))
                if not aggregate and self.chance(0.6):
                    rules.append(self.rule(name, arity, own | {"Q": 2}, complete))
            strata.append(rules)
            complete |= own
        return strata, {name: arity for name, arity in complete.items() if name not in INPUTS}

    def head_atom(self, relations, variables):
        name = self.pick(sorted(relations))
        terms = [self.pick([*variables, *variables, *variables, 0, 1]) for _ in range(relations[name])]
        if name in CATEGORICAL and self.chance(0.2):
            terms[-1] = "_"
        return Atom(name, tuple(terms))

    def formula(self, relations, variables, depth):
        if depth and self.chance(0.75):
            sign = self.pick(["!", "^", "v", "=>", "=>", "="])
            parts = 1 if sign == "!" else 2
            return Connective(sign, self.several(parts, parts, lambda: self.formula(relations, variables, depth - 1)))
        if self.chance(0.15):
            return Some(self.head_atom(relations, [*variables, "_"]))
        return self.head_atom(relations, variables)

    def weighted(self, relations):
        given = self.pick(["", "x", "x", "xy"])
        head = self.formula(relations, self.pick(["x", "xy", "xyz"]), self.pick([1, 2, 2, 3]))
        bodies = self.several(1, 2, lambda: self.body_for(given, INPUTS, INPUTS, 0)) if given else ()
        bound = sorted(naive.names(*given, *(atom for atom, _ in naive.head_atoms(head))))
        conditions = (self.comparison(bound),) if bodies and self.chance(0.3) else ()
        if self.chance(0.15):
            return Weighted(None, head, bodies, conditions)
        feature = self.pick(bound) if bodies and self.chance(0.3) else None
        conditions += (Op("<", feature, 9),) if feature else ()
        weight = self.pick([-1.25, -0.5, 0.25, 0.75])
        return Weighted(weight, head, bodies, conditions, feature, bool(bodies) and self.chance(0.3))

    def model(self):
        """Weighted rules, each `?` relation's rows, and evidence on some of them."""
        relations = {name: RANDOM[name] for name in self.random.sample(sorted(RANDOM), self.pick([2, 3]))}
        rows = {
            name: sorted(set(self.rows(arity, *((3, 5) if name in CATEGORICAL else (0, 2)), (0, 0, 1, 1, 2))))
            for name, arity in relations.items()
        }
        evidence = [(name, row, self.chance(0.6)) for name in rows for row in rows[name] if self.chance(0.08)]
        return self.several(1, 3, lambda: self.weighted(relations)), rows, evidence


def _known(term):
    return Not(IsNull(term))
