"""Core rules to steps and their SQL."""
