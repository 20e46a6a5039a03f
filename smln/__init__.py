"""Rules about your tables in, probabilities out."""

__version__ = "0.1.0"
