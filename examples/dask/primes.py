"""A module of the project. The workers import it from their copy of this folder."""

import math


def count_between(low: int, high: int) -> int:
    """Count the primes by trial division, which takes little memory."""
    return sum(all(n % d for d in range(2, math.isqrt(n) + 1)) for n in range(max(low, 2), high))


def count_below(limit: int) -> int:
    """Count the primes with a sieve, which takes a byte for each number."""
    is_prime = bytearray([0, 0]) + bytearray([1]) * (limit - 2)
    for n in range(2, math.isqrt(limit) + 1):
        if is_prime[n]:
            is_prime[n * n :: n] = bytes(len(range(n * n, limit, n)))
    return is_prime.count(1)
