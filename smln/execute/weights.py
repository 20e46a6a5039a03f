"""Gives a graph's learned rules their weights: from the evidence, or from a saved model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from smln.errors import Diagnostic, InputError, Origin
from smln.execute.infer import explaining_failure
from smln.execute.stage import Grounded
from smln.execute.workspace import Workspace
from smln.graph.blocks import Rule
from smln.io.model import Fitted, Model, bad_model, read_model


def load_model(path: Path, learned: Iterable[Origin]) -> Model:
    """The model, if it has exactly the statements that the program learns."""
    model, wanted = read_model(path), {origin.signature: origin for origin in learned}
    hint = "use the program that the model was learned with, or learn it again with `--save-model`"
    mistakes = [
        Diagnostic("model-mismatch", f"{path} has nothing learned for {origin}", (origin.span,), hint)
        for signature, origin in wanted.items()
        if signature not in model
    ]
    mistakes += [
        Diagnostic("model-mismatch", f"{path} was learned with a rule that the program lacks, {fitted.name}: {text}")
        for text, fitted in model.items()
        if text not in wanted
    ]
    if mistakes:
        raise InputError(*mistakes)
    return model


def _from_model(rule: Rule, model: Model, work: Workspace) -> Rule:
    """A key that the model never saw keeps the prior's weight, 0."""
    fitted = model[rule.origin.signature]
    try:
        known = {tuple(key): index for index, key in enumerate(fitted.facts["keys"])}
        index = np.array([known.get(key, -1) for key in rule.keys], np.int64)
        weights = np.append(fitted.arrays["weights"].reshape(len(known)), 0.0)[index]
        errors = np.append(fitted.arrays["std_errors"].reshape(len(known)), np.nan)[index]
        if not np.isfinite(weights).all():
            raise ValueError
    except (KeyError, TypeError, ValueError):
        assert work.settings.model
        raise bad_model(Path(work.settings.model), f"its weights for {rule.origin} are damaged") from None
    return replace(rule, weights=weights, std_errors=errors)


def with_weights(stage: Grounded, work: Workspace, *, errors: bool = True) -> Grounded:
    rules: Sequence[Rule] = stage.graph.rules
    if not any(rule.learned for rule in rules):
        return stage
    if work.model is not None:
        rules = [_from_model(rule, work.model, work) if rule.learned else rule for rule in rules]
    else:
        rules = _learned(stage, work, errors)
    for rule in (rule for rule in rules if rule.learned and rule.std_errors is not None):
        arrays = {"weights": rule.weights, "std_errors": np.asarray(rule.std_errors)}
        work.fitted[rule.origin.signature] = Fitted(rule.origin.name, {"keys": rule.keys}, arrays)
    return replace(stage, graph=replace(stage.graph, rules=tuple(rules)))


def _learned(stage: Grounded, work: Workspace, errors: bool) -> list[Rule]:
    from smln.learn.learner import NoEvidence, learn

    settings, rules = work.settings, stage.graph.rules
    try:
        with work.timing("learn", "Learning weights"), explaining_failure(stage):
            learned = learn(stage.graph, settings.learner, settings.seed, settings.threads, errors)
    except NoEvidence as failure:
        origin = rules[failure.args[0]].origin
        hint = "label some variables with `= true` or `= false`, fix the weight with `@weight(1)`, or give `--model`"
        message = f"{origin} has a weight to learn, but no evidence bears on it"
        raise InputError(Diagnostic("no-evidence", message, (origin.span,), hint)) from None
    work.learners.add(learned.method)
    if not learned.converged:
        work.warn("learning-unfinished", "learning reached its limit of steps before the weights stopped moving")
    for group in learned.confounded[:10]:
        names = [rules[r].origin.name + f" [{', '.join(rules[r].keys[w])}]" * bool(rules[r].keys[w]) for r, w in group]
        listed = ", ".join(names[:6]) + f" and {len(names) - 6:,} more" * (len(names) > 6)
        what = (
            f"cannot tell these weights apart: {listed}" if len(group) > 1 else f"says nothing of the weight {listed}"
        )
        hint = "the prior settles them; drop a rule, or add labels that separate them"
        work.warn("confounded-weights", f"the data {what}", rules[group[0][0]].origin, hint)
    both = zip(learned.graph.rules, learned.std_errors, strict=True)
    return [replace(rule, std_errors=found) if rule.learned else rule for rule, found in both]
