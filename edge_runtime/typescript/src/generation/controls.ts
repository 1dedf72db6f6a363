/** The settings of decoding, with transformers' names in camel case and its meanings, and what they do to the logits. */

import { likeliest, range, softmax } from "../scores.js";

// What transformers' pipelines allow a model that sets no length.
const DEFAULT_NEW_TOKENS = 256;
const MOST_BEAMS = 64;

const DEFAULTS = {
  maxNewTokens: undefined as number | undefined,
  minNewTokens: undefined as number | undefined,
  /** Like `minLength`, it counts the prompt, or an encoder-decoder's start token. */
  maxLength: undefined as number | undefined,
  minLength: 0,
  numBeams: 1,
  lengthPenalty: 1,
  earlyStopping: false as boolean | "never",
  renormalizeLogits: false,
  doSample: false,
  temperature: 1,
  topK: 50,
  topP: 1,
  minP: 0,
  /** Repeats a sample in JavaScript. Python's generator gives another. */
  seed: undefined as number | undefined,
  repetitionPenalty: 1,
  noRepeatNgramSize: 0,
  eosTokenId: [] as number[],
  forcedBosTokenId: [] as number[],
  forcedEosTokenId: [] as number[],
  suppressTokens: [] as number[],
  beginSuppressTokens: [] as number[],
  badWordsIds: [] as number[][],
  stopStrings: [] as string[],
};

export type Controls = typeof DEFAULTS;

/** The model's own settings, as the manifest has them, changed by those given. */
export function controlsOf(own: object, given: Partial<Controls>, vocabulary: number): Controls {
  const camel = (name: string) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const stored = Object.entries(own).map(([name, value]) => [camel(name), value]);
  const controls = { ...DEFAULTS };
  for (const [name, value] of [...stored, ...Object.entries(given)]) {
    if (!(name in DEFAULTS)) {
      throw new TypeError(
        `There is no decoding option '${name}'. The options are ${Object.keys(DEFAULTS).join(", ")}.`,
      );
    }
    const isList = Array.isArray(Reflect.get(DEFAULTS, name));
    if (value != null) Reflect.set(controls, name, isList ? [value].flat() : value);
  }
  if (given.maxLength != null) controls.maxNewTokens = given.maxNewTokens;
  check(controls, vocabulary);
  return controls;
}

function check(c: Controls, vocabulary: number): void {
  const lists = [c.eosTokenId, c.forcedBosTokenId, c.forcedEosTokenId, c.suppressTokens, c.beginSuppressTokens];
  const within = (value: number, least: number, most = Infinity) => value >= least && value <= most;
  const whole = (value: number, least: number, most?: number) => Number.isInteger(value) && within(value, least, most);
  const rules = {
    "maxNewTokens must be at least 1": whole(c.maxNewTokens ?? 1, 1),
    [`numBeams must be from 1 to ${MOST_BEAMS}`]: whole(c.numBeams, 1, MOST_BEAMS),
    "temperature must be above 0. To decode greedily, turn sampling off": c.temperature > 0 || !c.doSample,
    "maxLength, topK, noRepeatNgramSize and seed must be whole, and not negative": [
      c.maxLength,
      c.topK,
      c.noRepeatNgramSize,
      c.seed,
    ].every((value) => whole(value ?? 0, 0)),
    "topP and minP must be from 0 to 1": within(c.topP, 0, 1) && within(c.minP, 0, 1),
    "repetitionPenalty must be above 0": c.repetitionPenalty > 0,
    [`A token id must be from 0 to ${vocabulary - 1}`]: [...lists, ...c.badWordsIds]
      .flat()
      .every((id) => whole(id, 0, vocabulary - 1)),
    "A stop string or a bad word cannot be empty": [...c.stopStrings, ...c.badWordsIds].every((item) => item.length),
  };
  for (const [rule, holds] of Object.entries(rules)) if (!holds) throw new RangeError(`${rule}.`);
}

export function mostNew({ maxNewTokens, maxLength = 0 }: Controls, prompt: number): number {
  return maxNewTokens ?? (maxLength > prompt ? maxLength - prompt : DEFAULT_NEW_TOKENS);
}

/** Penalise, ban and force tokens, in place. `history` is the prompt and `step` new tokens. */
export function constrain(c: Controls, scores: Float32Array, history: number[], step: number, last: boolean): void {
  const endsWith = (ids: number[]) => ids.every((id, at) => id === history[history.length - ids.length + at]);
  const ban = (tokens: number[]) => {
    for (const token of tokens) scores[token] = -Infinity;
  };
  const banAfter = (ids: number[]) => endsWith(ids.slice(0, -1)) && ban(ids.slice(-1));
  const force = (tokens: number[]) => {
    if (tokens.length) scores.fill(-Infinity);
    for (const token of tokens) scores[token] = 0;
  };

  for (const token of c.repetitionPenalty === 1 ? [] : new Set(history)) {
    scores[token] *= scores[token] < 0 ? c.repetitionPenalty : 1 / c.repetitionPenalty;
  }
  for (let end = c.noRepeatNgramSize; end > 0 && end <= history.length; end++) {
    banAfter(history.slice(end - c.noRepeatNgramSize, end));
  }
  for (const word of c.badWordsIds) if (word.length > 1 || !c.eosTokenId.includes(word[0])) banAfter(word);
  if (c.minNewTokens === undefined ? history.length < c.minLength : step < c.minNewTokens) ban(c.eosTokenId);
  if (history.length === 1) force(c.forcedBosTokenId);
  if (last) force(c.forcedEosTokenId);
  ban(c.suppressTokens);
  if (step === (c.forcedBosTokenId.length ? 1 : 0)) ban(c.beginSuppressTokens);
}

/** The logits to sample from, in which tokens that may not be sampled have -Infinity. */
export function forSampling(c: Controls, scores: Float32Array, fewest = 1): Float32Array {
  const cutsByChance = c.topP < 1 || c.minP > 0;
  const count = c.topK ? Math.max(c.topK, fewest) : scores.length;
  let tokens = c.topK || cutsByChance ? likeliest(scores, count) : range(0, count);
  if (cutsByChance) {
    const chances = softmax(tokens.map((token) => scores[token] / c.temperature));
    let [allowed, sum] = [0, 0];
    while (sum < c.topP && chances[allowed] >= c.minP * chances[0]) sum += chances[allowed++];
    tokens = tokens.slice(0, Math.max(allowed, fewest));
  }
  const logits = new Float32Array(scores.length).fill(-Infinity);
  for (const token of tokens) logits[token] = scores[token] / c.temperature;
  return logits;
}
