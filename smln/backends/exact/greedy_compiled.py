"""The functions of `greedy`, compiled."""

from numba.extending import register_jitable

from smln.backends.exact import greedy
from smln.jit import kernel

for _helper in greedy.HELPERS:
    register_jitable(_helper)

adjacency = kernel(greedy.adjacency)
breadth_first = kernel(greedy.breadth_first)
eliminate = kernel(greedy.eliminate)
