"""Databases that run a plan's SQL."""
