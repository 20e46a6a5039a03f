"""Inference algorithms behind one protocol."""
