"""Runs a plan: queries, grounding and inference."""
