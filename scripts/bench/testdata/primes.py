import math

SIZE = 10


def is_prime(n):
    return n > 1 and all(n % d for d in range(2, math.isqrt(n) + 1))


primes = [n for n in range(10 * SIZE) if is_prime(n)]
assert primes[:5] == [2, 3, 5, 7, 11]
