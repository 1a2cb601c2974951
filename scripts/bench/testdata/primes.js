const SIZE = 10;

const primes = [];
for (let n = 2; n < 10 * SIZE; n++) {
  if (primes.every((prime) => n % prime !== 0)) primes.push(n);
}
if (primes[4] !== 11) throw new Error("wrong primes");
