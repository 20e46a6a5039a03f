"""The tree to a typed program, or to a list of its mistakes."""
