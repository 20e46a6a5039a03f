"""Improve a world by forcing a state, letting the neighbours follow, and undoing it unless it is better."""
