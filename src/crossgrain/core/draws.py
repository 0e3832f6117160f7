"""Random draws inside kernels, from a stream that is one integer and so is free to copy."""

import math

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.kernels import helper


@helper
def uniform(stream: np.ndarray) -> float:
    """Draw from the open interval (0, 1) with SplitMix64 (Steele, Lea and Flood 2014)."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return (np.int64(bits >> np.uint64(12)) + 0.5) / 2.0**52


@helper
def below(stream: np.ndarray, limit: int) -> int:
    """Draw one of 0, 1, ..., limit − 1."""
    return int(uniform(stream) * limit)


@helper
def other_than(stream: np.ndarray, limit: int, taken: int) -> int:
    """Draw one of 0, 1, ..., limit − 1 that is not `taken`."""
    return (taken + 1 + below(stream, limit - 1)) % limit


@helper
def log_sum(log_weights: Floats) -> float:
    """Return log Σ exp(log_weights)."""
    peak = -math.inf
    for log_weight in log_weights:
        peak = log_weight if log_weight > peak else peak
    total = 0.0
    for log_weight in log_weights:
        if log_weight > peak - 40:
            total += math.exp(log_weight - peak)
    return peak + math.log(total)


@helper
def choose(stream: np.ndarray, log_weights: Floats) -> int:
    """Draw an index in proportion to exp(log_weights)."""
    log_total = log_sum(log_weights)
    remaining = uniform(stream)
    chosen = 0
    for index in range(len(log_weights)):
        if remaining > 0 and log_weights[index] > log_total - 40:
            remaining -= math.exp(log_weights[index] - log_total)
            chosen = index
    return chosen
