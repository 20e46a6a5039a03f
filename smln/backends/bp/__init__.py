"""Belief propagation: sum-product and max-product on factors that are kept as decision diagrams."""
