/** Choosing tokens: greedily, by sampling, or by beam search. Each gives what transformers' `generate` gives. */

import { argmax, likeliest, logSoftmax } from "../scores.js";
import type { Cache } from "./cache.js";
import { type Controls, constrain, forSampling } from "./controls.js";

export interface Request {
  prompt: number[];
  mostNew: number;
  controls: Controls;
  /** Whether these new tokens are a whole answer. */
  ends(ids: number[]): boolean;
}

interface Beam {
  ids: number[];
  score: number;
}

/** Yield each token as soon as it is known. */
export async function* decode(cache: Cache, request: Request): AsyncGenerator<number> {
  yield* request.controls.numBeams === 1 ? tokenByToken(cache, request) : await beamSearch(cache, request);
}

async function* tokenByToken(cache: Cache, { prompt, mostNew, controls, ends }: Request): AsyncGenerator<number> {
  const ids: number[] = [];
  const perturbed = perturber(controls);
  let logits = await cache.start(prompt);
  while (true) {
    const last = ids.length + 1 === mostNew;
    constrain(controls, logits, prompt.concat(ids), ids.length, last);
    const token = argmax(controls.doSample ? perturbed(forSampling(controls, logits)) : logits);
    ids.push(token);
    yield token;
    if (last || ends(ids)) return;
    [logits] = await cache.step([[token]]);
  }
}

async function beamSearch(cache: Cache, request: Request): Promise<number[]> {
  const { prompt, mostNew, controls, ends } = request;
  const { numBeams, lengthPenalty, earlyStopping } = controls;
  const perturbed = perturber(controls);
  // Enough that the beams stay full if every one of them can end.
  const wanted = Math.max(2, 1 + controls.eosTokenId.length) * numBeams;
  let beams: Beam[] = [{ ids: [], score: 0 }];
  let finished: Beam[] = [];
  let logits = [await cache.start(prompt)];
  const vocabulary = logits[0].length;

  for (let length = 1; ; length++) {
    const totals = new Float32Array(beams.length * vocabulary);
    for (const [row, beam] of beams.entries()) totals.set(continued(beam, logits[row], request), row * vocabulary);
    const candidates = likeliest(controls.doSample ? perturbed(totals) : totals, wanted)
      .filter((index) => totals[index] > -Infinity)
      .sort((a, b) => totals[b] - totals[a])
      .map((index) => {
        const parent = Math.floor(index / vocabulary);
        const ids = [...beams[parent].ids, index % vocabulary];
        return { parent, ids, score: totals[index], ended: length === mostNew || ends(ids) };
      });
    for (const { ids, score, ended } of candidates.slice(0, numBeams)) {
      if (ended) finished.push({ ids, score: score / length ** lengthPenalty });
    }
    finished = finished.sort((a, b) => b.score - a.score).slice(0, numBeams);

    const going = candidates.filter(({ ended }) => !ended).slice(0, numBeams);
    const bestLength = earlyStopping === "never" && lengthPenalty > 0 ? mostNew : length;
    const canImprove = ({ score }: Beam) =>
      finished.length < numBeams ||
      (earlyStopping !== true && score / bestLength ** lengthPenalty > finished[numBeams - 1].score);
    if (!going.some(canImprove)) return finished[0]?.ids ?? [];
    beams = going;
    cache.follow(going.map(({ parent }) => parent));
    logits = await cache.step(going.map(({ ids }) => ids.slice(-1)));
  }
}

/** A beam's score with each token that might follow it. */
function continued({ ids, score }: Beam, logits: Float32Array, { prompt, mostNew, controls }: Request): Float32Array {
  let scores = logSoftmax(logits);
  constrain(controls, scores, prompt.concat(ids), ids.length, ids.length + 1 === mostNew);
  if (controls.doSample) scores = forSampling(controls, scores, controls.eosTokenId.length + 1);
  return (controls.renormalizeLogits ? logSoftmax(scores) : scores).map((own) => own + score);
}

/** With Gumbel noise added, the highest logits are a sample without replacement. */
function perturber({ seed = Math.random() * 2 ** 32 }: Controls): (logits: Float32Array) => Float32Array {
  let state = seed >>> 0;
  // A Weyl sequence through MurmurHash3's finalizer, as Math.random takes no seed.
  const uniform = () => {
    state = (state + 0x9e3779b9) >>> 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (((bits ^ (bits >>> 16)) >>> 0) + 0.5) / 2 ** 32;
  };
  return (logits) => logits.map((logit) => (logit === -Infinity ? logit : logit - Math.log(-Math.log(uniform()))));
}
