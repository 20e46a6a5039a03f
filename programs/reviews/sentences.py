"""Splits reviews into sentences. Each line in or out is a row of JSON values with tabs between them."""

import json
import re
import sys

for line in sys.stdin:
    review, body = map(json.loads, line.split("\t"))
    for position, sentence in enumerate(re.split(r"(?<=[.!?])\s+", body or ""), 1):
        print(review, position, json.dumps(sentence), sep="\t")
