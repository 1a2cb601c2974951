import random

SIZE = 10

numbers = list(range(SIZE))
random.shuffle(numbers)
assert sorted(numbers) == list(range(SIZE))
