import re
from collections import Counter

SIZE = 10

counts = Counter(re.findall(r"[a-z]+", "To be, or not to be. ".lower() * SIZE))
assert counts["be"] == 2 * SIZE
