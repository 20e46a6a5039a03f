"""Finds the pairs of a spatial join by index. Where rounding could decide, a pair is left for the caller to test."""
