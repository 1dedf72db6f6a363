/** Arithmetic on a graph's outputs. */

type Scores = Float32Array | number[];

export const range = (start: number, stop: number) => Array.from({ length: stop - start }, (_, at) => start + at);

export function argmax(scores: Scores): number {
  let best = 0;
  for (let index = 1; index < scores.length; index++) if (scores[index] > scores[best]) best = index;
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
  for (let index = 0; index < scores.length; index++) {
    let place = best.length;
    while (place > 0 && scores[index] > scores[best[place - 1]]) place--;
    if (place === count) continue;
    best.splice(place, 0, index);
    if (best.length > count) best.pop();
  }
  return best;
}

export function softmax(logits: number[]): number[] {
  const highest = logits[argmax(logits)];
  const powers = logits.map((logit) => Math.exp(logit - highest));
  const sum = powers.reduce((a, b) => a + b, 0);
  return powers.map((power) => power / sum);
}

export function logSoftmax(logits: Float32Array): Float32Array {
  const highest = logits[argmax(logits)];
  let sum = 0;
  for (let index = 0; index < logits.length; index++) sum += Math.exp(logits[index] - highest);
  const shift = highest + Math.log(sum);
  return logits.map((logit) => logit - shift);
}
