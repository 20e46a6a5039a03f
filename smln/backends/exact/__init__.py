"""Exact marginals and MAP."""
