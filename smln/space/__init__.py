"""Geometry: its functions, its joins, and the pull between near variables."""
