"""Runs quality rules: tables to codes for the repair kernels, and their answer back to tables."""
