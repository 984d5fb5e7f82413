import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Random choices that repeat for the same seed. */
export function seededRandom(seed: number) {
  const generator = xoroshiro128plus(seed);
  // Neighbouring seeds start out alike.
  generator.jump();
  const fraction = () => uniformFloat64(generator);
  const below = (limit: number) => Math.floor(fraction() * limit);
  return {
    fraction,
    below,
    chance: (probability: number) => fraction() < probability,
    pick: <T>(choices: readonly T[]): T => choices[below(choices.length)],
  };
}

export type Random = ReturnType<typeof seededRandom>;

/** Draws ranks from 0, the most popular, to `count - 1`. */
export function zipfRanks(random: Random, count: number, exponent = 0.99): () => number {
  const cumulative = new Float64Array(count);
  let total = 0;
  for (let rank = 0; rank < count; rank++) {
    total += (rank + 1) ** -exponent;
    cumulative[rank] = total;
  }
  return () => {
    const drawn = random.fraction() * total;
    let low = 0;
    let high = count - 1;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (cumulative[middle] < drawn) low = middle + 1;
      else high = middle;
    }
    return low;
  };
}
