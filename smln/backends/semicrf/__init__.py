"""A semi-Markov chain: scores of labelled segments in, segmentations and their probabilities out."""
