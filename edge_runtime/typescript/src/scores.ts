/** Arithmetic on a graph's outputs. */

type Scores = Float32Array | number[];

/** A whole vocabulary of logits this far below the highest would not move a float32 sum. */
const NEGLIGIBLE = 28;

export const range = (start: number, stop: number) => Array.from({ length: stop - start }, (_, at) => start + at);

export function argmax(scores: Scores): number {
  let best = 0;
  let highest = scores[0];
  for (let index = 1; index < scores.length; index++) {
    if (scores[index] > highest) [best, highest] = [index, scores[index]];
  }
  return best;
}

/** The indices of the highest scores, the highest first. Of equal scores, the earlier wins. */
export function likeliest(scores: Scores, count: number): number[] {
  if (count * count > scores.length) {
    return range(0, scores.length)
      .sort((a, b) => scores[b] - scores[a])
      .slice(0, count);
  }
  // For a few of a whole vocabulary, insertion is far quicker than sorting.
  const best: number[] = [];
  let lowest = Number.NaN;
  for (let index = 0; index < scores.length; index++) {
    if (scores[index] <= lowest) continue;
    let place = best.length;
    while (place > 0 && scores[index] > scores[best[place - 1]]) place--;
    best.splice(place, 0, index);
    if (best.length > count) best.pop();
    if (best.length === count) lowest = scores[best[count - 1]];
  }
  return best;
}

export function softmax(logits: number[]): number[] {
  const highest = logits[argmax(logits)];
  const powers = logits.map((logit) => Math.exp(logit - highest));
  const sum = powers.reduce((a, b) => a + b, 0);
  return powers.map((power) => power / sum);
}

/** In place. It runs over a whole vocabulary for every beam and step, where `map` would be several times slower. */
export function logSoftmax(logits: Float32Array): void {
  const highest = logits[argmax(logits)];
  let sum = 0;
  for (let index = 0; index < logits.length; index++) {
    if (logits[index] > highest - NEGLIGIBLE) sum += Math.exp(logits[index] - highest);
  }
  add(logits, -highest - Math.log(sum));
}

export function add(scores: Float32Array, amount: number): void {
  for (let index = 0; index < scores.length; index++) scores[index] += amount;
}
