"""Runs `extract`: tables to texts and spans for the extractor, and its parses back to tables."""
