"""The factor graph, and the normal form that backends solve."""
