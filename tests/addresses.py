"""Simulated address lines, with their spans."""

import random

STREETS = ["Elm", "Oak", "Mill", "High", "Park", "Lake", "North Shore", "Old Forge", "Church", "Ferry"]
CITIES = {"41001": "Arden", "41002": "Bel Air", "52310": "Corby", "52877": "Lake Dunn", "63300": "Eastwick"}
LABELS = ("house", "street", "city", "zip")


def address(seed):
    """(text, spans, values)"""
    draw = random.Random(seed)
    code = draw.choice(sorted(CITIES))
    street = f"{draw.choice(STREETS)} {draw.choice(['St', 'Road', 'Ave'])}"
    values = (str(draw.randrange(1, 999)), street, CITIES[code], code if draw.random() < 0.8 else None)
    text, spans = "", []
    for label, value, gap in zip(LABELS, values, ("", " ", draw.choice([", ", " "]), " "), strict=True):
        if value:
            text += gap + value
            spans.append((len(text) - len(value), len(text), label))
    return text, spans, values


def tables(count=60, labelled=40):
    made = [address(seed) for seed in range(count)]
    return {
        "Address": [(i, text) for i, (text, _, _) in enumerate(made)],
        "Span": [(i, *span) for i, (_, spans, _) in enumerate(made[:labelled]) for span in spans],
    }


_SOUNDS = ["ar", "bel", "cor", "dun", "el", "far", "gil", "har", "kin", "lan", "mor", "nor", "pen", "ros", "tal", "win"]
_ENDINGS = ["by", "den", "ford", "ham", "ley", "ton", "wick", "wood"]
_SHARED = ["North", "South", "East", "West", "Park", "Lake", "Hill", "Green"]  # they end streets and begin towns


def _name(draw):
    return ("".join(draw.choices(_SOUNDS, k=draw.choice([1, 2]))) + draw.choice(_ENDINGS)).title()


def towns(count):
    """The town of each zip code."""
    draw = random.Random(0)
    codes = sorted(draw.sample(range(10_000, 100_000), count))
    return [(str(code), f"{draw.choice(_SHARED)} " * (draw.random() < 0.35) + _name(draw)) for code in codes]


def _mistyped(value, draw):
    at = draw.choice([at for at, letter in enumerate(value) if letter != " "])
    return value[:at] + draw.choice("0123456789" if value[at].isdigit() else "aeinorst") + value[at + 1 :]


def noisy_address(seed, places, typos=0.05):
    """(text, spans, values without the typos). Most have no comma to tell where the street ends."""
    draw = random.Random(seed)
    code, town = draw.choice(places)
    street = [_name(draw), draw.choice(["St", "Road", "Ave", "Lane", ""]), draw.choice(_SHARED + [""] * 16)]
    house = str(draw.randrange(1, 400)) + draw.choice(["", "", "", "", "A", "-B"])
    values = (house, " ".join(filter(None, street)), town, code if draw.random() < 0.9 else None)
    text, spans = "", []
    for label, value, gap in zip(LABELS, values, ("", " ", draw.choice([", ", " ", " ", " "]), " "), strict=True):
        if value:
            text += gap + (_mistyped(value, draw) if label in ("city", "zip") and draw.random() < typos else value)
            spans.append((len(text) - len(value), len(text), label))
    return text, spans, values
