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
