const SIZE = 10;

const counts = new Map();
for (const word of "to be, or not to be. ".repeat(SIZE).match(/[a-z]+/g)) {
  counts.set(word, (counts.get(word) ?? 0) + 1);
}
if (counts.get("be") !== 2 * SIZE) throw new Error("wrong count");
