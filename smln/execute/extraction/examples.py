"""Gathers the examples of an `extract`, in whatever forms they come."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow

from smln.arrays import Ints
from smln.errors import Diagnostic, InputError
from smln.execute.extraction.corpus import Corpus
from smln.execute.workspace import Workspace
from smln.plan.sql import listed
from smln.schema import quote
from smln.text.align import align
from smln.text.data import NO_SPANS, Batch, Spans
from smln.text.tagged import read_tagged


@dataclass(frozen=True)
class Examples:
    """The first texts are the corpus's own `numbers`. The rest come from files."""

    numbers: Ints
    batch: Batch
    spans: Spans


def _joined(parts: Sequence[Spans]) -> Spans:
    spans = Spans(
        *(np.concatenate(column) for column in zip(*(vars(p).values() for p in (NO_SPANS, *parts)), strict=True))
    )
    return spans.take(np.lexsort((spans.starts, spans.texts)))


def _aligned(relation: str, corpus: Corpus, work: Workspace) -> tuple[Ints, Spans]:
    given = {column.name for column in work.plan.tables[relation].columns}
    fields = ", ".join(f"e.{quote(name)}" if name in given else "NULL::VARCHAR" for name in corpus.rule.labels)
    rows = work.engine.rows(
        f'SELECT DISTINCT t."$number", t."$text", {fields} FROM {quote(relation)} AS e'
        f" JOIN {quote(corpus.table)} AS t USING ({listed(corpus.keys)}) ORDER BY ALL"
    )
    numbers = np.array([row[0] for row in rows], np.int64)
    spans, missing = align([row[1] for row in rows], [row[2:] for row in rows])
    if len(failed := np.flatnonzero(missing >= 0)):
        first = (f"`{corpus.rule.labels[missing[at]]}` of {corpus.describe(numbers[at])}" for at in failed[:5])
        message = f"{len(failed):,} of the examples in {work.source_name(relation)} are left out"
        hint = "write each value as it stands in the text"
        message += f", because a value is not in its text: {'; '.join(first)}"
        work.warn("unaligned-example", message, corpus.rule.origin, hint)
    return numbers[missing < 0], replace(spans, texts=numbers[spans.texts])


def gather_examples(corpus: Corpus, work: Workspace) -> Examples:
    own = [(np.unique(spans.texts), spans) for spans in map(corpus.labelled_spans, corpus.rule.span_examples)]
    own += [_aligned(relation, corpus, work) for relation in corpus.rule.field_examples]
    numbers = np.sort(np.concatenate([np.zeros(0, np.int64), *(found for found, _ in own)]))
    for number in numbers[1:][numbers[1:] == numbers[:-1]][:1]:
        message = f"the text with {corpus.describe(number)} has two different examples"
        raise InputError(Diagnostic("contradictory-evidence", message, (corpus.rule.origin.span,), "keep one"))
    batch, parts = corpus.batch(numbers), [spans.of(numbers) for _, spans in own]
    for path in corpus.rule.example_files if work.model is None else ():
        texts, spans, names = read_tagged(path)
        labels = corpus.label_numbers(names, str(path))[spans.labels]
        parts.append(replace(spans, texts=spans.texts + len(batch), labels=labels))
        batch = replace(batch, texts=pyarrow.concat_arrays([batch.texts, pyarrow.array(texts, batch.texts.type)]))
    spans = _joined(parts)
    return Examples(numbers, replace(batch, pinned=NO_SPANS), spans.take(spans.labels >= 0))
