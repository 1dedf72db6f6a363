/** Fitting text to a graph's length: by cutting it, or by covering it with overlapping windows. */

import { range } from "./scores.js";
import type { Span } from "./tokenizer/aligned.js";
import type { Encoding, Row, Tokenizer } from "./tokenizer/tokenizer.js";

/** Thai, Lao, Burmese, Khmer, Japanese and Chinese. */
const UNSPACED = /[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: Python counts these separators as spaces
const SPACE = /[\p{White_Space}\x1c-\x1f]/u;

/** A text, or the second of a pair. The first of a pair is repeated in every window. */
export interface Document extends Encoding {
  text: string;
  windows: Row[];
  /** The text's tokens that each window holds. */
  covered: Span[];
  /** How many tokens come before those in a window. */
  lead: number;
}

export interface Word {
  firstToken: number;
  start: number;
  end: number;
}

/** Cut as transformers does: the longer of a pair first, and both to half of the room if need be. */
export function cut(tokenizer: Tokenizer, texts: string[], maxLength: number): Row {
  const parts = texts.map((text) => tokenizer.encode(text).ids);
  const whole = tokenizer.row(...parts);
  if (whole.ids.length <= maxLength) return whole;
  const room = maxLength - whole.sources.filter((source) => source === null).length;
  const longer = parts.length === 1 || parts[0].length > parts[1].length ? 0 : 1;
  const shorter = Math.min(parts[1 - longer]?.length ?? 0, room >> 1);
  const kept = parts.map((ids, index) => ids.slice(0, index === longer ? room - shorter : shorter));
  return { ...tokenizer.row(...kept), truncated: true };
}

/** Cut nothing off. A long input becomes several rows of `length` tokens, which share `overlap` of them. */
export function cover(tokenizer: Tokenizer, texts: string[], length: number, overlap: number): Document {
  const last = texts.length - 1;
  const encodings = texts.map((text) => tokenizer.encode(text));
  const whole = tokenizer.row(...encodings.map(({ ids }) => ids));
  const [count, total] = [encodings[last].ids.length, whole.ids.length];
  const start = count ? whole.sources.indexOf(last) : total;
  const document = { ...encodings[last], text: texts[last] };
  if (total <= length) return { ...document, windows: [whole], covered: [[0, count]], lead: start };

  // A question that would leave no room for its context loses its end.
  const truncated = length - (total - count) <= overlap;
  const lead = range(0, start).filter((at) => !truncated || whole.sources[at] === null || at < Math.floor(length / 3));
  const trail = range(start + count, total);
  const room = Math.max(length - lead.length - trail.length, 1);
  const shared = Math.min(overlap, room - 1);
  const covered: Span[] = [];
  for (let at = 0; at < Math.max(count - shared, 1); at += room - shared)
    covered.push([at, Math.min(at + room, count)]);
  const windows = covered.map(([from, to]) => {
    const places = [...lead, ...range(start + from, start + to), ...trail];
    const pick = <T>(values: T[]) => places.map((at) => values[at]);
    return { ids: pick(whole.ids), segments: pick(whole.segments), sources: pick(whole.sources), truncated };
  });
  return { ...document, windows, covered, lead: lead.length };
}

/** In a script without spaces, a token is a word. */
export function wordsOf({ text, offsets, words: numbers }: Document, bySpaces = false): Word[] {
  const words: Word[] = [];
  for (let [index, [start, end]] of offsets.entries()) {
    while (start < end && SPACE.test(text[start])) start++;
    const last = words.at(-1);
    const goesOn = last && (bySpaces ? start <= last.end : numbers[index] === numbers[index - 1]);
    if (goesOn && !(start > last.start && start >= last.end && UNSPACED.test(text.slice(start - 1, start + 1)))) {
      last.end = end;
    } else {
      words.push({ firstToken: index, start, end });
    }
  }
  return words;
}
