"""Extraction: texts to tokens and features, and a semi-Markov CRF's parses back to fields."""
