"""Factor graphs with known weights, and labels simulated from them."""

import itertools
from dataclasses import replace

import numpy as np

from smln.arrays import starts_of
from smln.errors import Origin, Source, Span
from smln.formula import Connective
from smln.graph.blocks import FactorGraph, FormulaBlock, Rule

ORIGIN = Origin(Span(Source("simulated.ddl", ""), 0, 0))
AND, OR, EQUAL = (Connective(kind, (0, 1)) for kind in ("and", "or", "equal"))


def true(variables):
    """The true slots of these variables, in a graph of Booleans."""
    return 2 * np.asarray(variables) + 3


def learned(formula, *atoms, keys=((),), weight_of=None, features=None):
    block = FormulaBlock(formula, tuple(np.asarray(atom, np.int32).ravel() for atom in atoms))
    weight_of = None if weight_of is None else np.asarray(weight_of, np.int32).ravel()
    return Rule(ORIGIN, block, np.zeros(len(keys)), weight_of, features, True, tuple(keys))


def fixed(weight, formula, *atoms):
    return replace(learned(formula, *atoms), weights=np.array([weight]), learned=False)


def hard(formula, *atoms):
    return replace(learned(formula, *atoms), weights=np.zeros(0), learned=False, keys=(), hard=True)


def graph_of(sizes, states, *rules):
    """A state of -1 is unlabelled."""
    sizes, states = np.append(2, np.broadcast_to(sizes, len(states))), np.append(1, states)
    offsets = starts_of(sizes)
    allowed = np.repeat(states < 0, sizes)
    allowed[(offsets[:-1] + states)[states >= 0]] = True
    return FactorGraph(offsets, allowed, rules)


def hide(states, share, random):
    return np.where(random.random(len(states)) < share, -1, states)


def coins(odds, random):
    return (random.logistic(size=np.shape(odds)) < odds).astype(int)


def draw_worlds(score, variables, count, random):
    """Exact draws of a few Booleans, a row for each."""
    worlds = np.array(list(itertools.product((0, 1), repeat=variables)))
    masses = np.exp([score(*world) for world in worlds])
    return worlds[random.choice(len(worlds), count, p=masses / masses.sum())]


def grid(side, weights, random, sweeps=60):
    """States and rules of a grid. The weights are of an intercept, of agreement, and of any number of covariates."""
    intercept, agreement, *slopes = weights
    covariates = random.normal(size=(len(slopes), side, side))
    field, spins = intercept + np.tensordot(slopes, covariates, 1), np.zeros((side + 2, side + 2))
    colour = np.add.outer(np.arange(side), np.arange(side)) % 2
    for turn in range(2 * sweeps):
        around = spins[:-2, 1:-1] + spins[2:, 1:-1] + spins[1:-1, :-2] + spins[1:-1, 2:]
        np.copyto(spins[1:-1, 1:-1], 2 * coins(field + agreement * around, random) - 1, where=colour == turn % 2)
    cells = true(np.arange(side * side)).reshape(side, side)
    pairs = learned(EQUAL, np.append(cells[:-1], cells[:, :-1]), np.append(cells[1:], cells[:, 1:]))
    rules = (learned(0, cells), pairs, *(learned(0, cells, features=each.ravel()) for each in covariates))
    return (spins[1:-1, 1:-1] > 0).astype(int).ravel(), rules


def regression(features, labels):
    """An intercept, and a rule for each row of `features`."""
    slots = true(np.arange(len(labels)))
    return graph_of(2, labels, learned(0, slots), *(learned(0, slots, features=each) for each in features))


def weights_of(graph):
    return np.concatenate([rule.weights for rule in graph.rules if rule.learned])
