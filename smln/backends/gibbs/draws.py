"""Random numbers for kernels."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32, uint64

from smln.jit import inline


@inline
def random_bits(key: Any, counter: Any) -> Any:
    """Number `counter` of the SplitMix64 stream `key`. No draw depends on another, so threads cannot reorder them."""
    bits = key + uint64(counter) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return bits ^ bits >> uint64(31)


@inline
def uniform(key: Any, counter: Any) -> Any:
    """Strictly between 0 and 1."""
    return (float32(np.int32(random_bits(key, counter) >> uint64(41))) + float32(0.5)) * float32(2.0**-23)
