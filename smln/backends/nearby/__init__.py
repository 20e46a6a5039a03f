"""Marginals of a few variables, from the part of the graph around them."""
