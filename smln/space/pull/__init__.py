"""`@spatial` on arrays: how strongly the places around it draw each variable towards each of its values."""
