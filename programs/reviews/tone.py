"""Scores a sentence by its words."""

import re

SCORES = {"great": 1, "quiet": 1, "sturdy": 1, "broke": -1, "flimsy": -1, "loud": -1}


def tone(sentence: str) -> float:
    words = re.findall(r"\w+", sentence.lower())
    score = sum(SCORES.get(word, 0) for word in words)
    return -score if "not" in words else score
