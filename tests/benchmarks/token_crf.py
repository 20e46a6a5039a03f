"""The paper's baseline: a CRF over words with begin, continue, end and unique tags, by PyPI's python-crfsuite."""

import re
import tempfile
from itertools import groupby

import pycrfsuite

_SHAPES = (("[A-Z]", "A"), ("[a-z]", "a"), (r"\d", "0"))


def _own_features(word):
    """The word and its surface patterns, which cover the regular expressions of the paper's Figure 6."""
    core, shape = word.strip(".,:;()\"'").lower(), word
    for pattern, mark in _SHAPES:
        shape = re.sub(pattern, mark, shape)
    return {
        "word": core,
        "shape": shape[:8],
        "outline": re.sub(r"(.)\1+", r"\1", shape),
        "first": shape[0],
        "last": shape[-1],
        "prefix": core[:3],
        "suffix": core[-3:],
        "year": bool(re.search(r"\b(19|20)\d\d\b", word)),
    }


def _features(words):
    own = [{"edge": True}, *(_own_features(word[0]) for word in words), {"edge": True}]
    return [
        {"bias": True, "place": str(8 * at // len(words)), "-1": own[at], "0": own[at + 1], "+1": own[at + 2]}
        for at in range(len(words))
    ]


def _tags(words, spans):
    tags = []
    for span, run in groupby(next((s for s in spans if s[0] <= word.start() < s[1]), None) for word in words):
        size = len(list(run))
        marks = "U" if size == 1 else f"B{'C' * (size - 2)}E"
        tags += [f"{mark}-{span[2]}" if span else "O" for mark in marks]
    return tags


def words_of(text):
    return list(re.finditer(r"\S+", text))


class TokenCrf:
    def __init__(self, texts, spans):
        settings = {"c1": 0.0, "c2": 0.1, "max_iterations": 200, "feature.possible_transitions": True}
        trainer, self._tagger = pycrfsuite.Trainer(params=settings, verbose=False), pycrfsuite.Tagger()
        for text, own in zip(texts, spans, strict=True):
            trainer.append(_features(words_of(text)), _tags(words_of(text), own))
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/model")
            self._tagger.open(f"{folder}/model")

    def spans(self, text):
        words, found, before = words_of(text), [], "O"
        for word, tag in zip(words, self._tagger.tag(_features(words)), strict=True):
            if tag[0] in "CE" and before[0] in "BC" and tag[2:] == before[2:]:
                found[-1] = (found[-1][0], word.end(), tag[2:])
            elif tag != "O":
                found.append((*word.span(), tag[2:]))
            before = tag
        return found
