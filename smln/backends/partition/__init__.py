"""Inference under an equivalence, whose worlds are partitions."""
