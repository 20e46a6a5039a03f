"""`deny` as a constraint on repaired cells."""
