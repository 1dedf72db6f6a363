/** Finding the tokens, such as [MASK], that are taken whole from a text before the model sees the rest. */

import { type Aligned, matches } from "./aligned.js";
import type { AddedToken } from "./config.js";

/** An added token, or the text between two. */
export interface Section {
  text: Aligned;
  id?: number;
}

const SPACE = /\p{White_Space}/u;
const WORD = /[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}]/u;

export function finderOf(tokens: AddedToken[]): (text: Aligned) => Section[] {
  const byContent = new Map(tokens.map((token) => [token.content, token]));
  const longestFirst = [...byContent.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map((x) => x.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|") || "$^", "g");
  return (aligned) => {
    const { text } = aligned;
    const sections: Section[] = [];
    let done = 0;
    for (let [start, end] of matches(text, pattern)) {
      const { id, single_word, lstrip, rstrip } = byContent.get(text.slice(start, end)) as AddedToken;
      if (single_word && WORD.test(text.charAt(start - 1) + text.charAt(end))) continue;
      while (lstrip && start > done && SPACE.test(text.charAt(start - 1))) start--;
      while (rstrip && SPACE.test(text.charAt(end))) end++;
      sections.push({ text: aligned.slice(done, start) }, { text: aligned.slice(start, end), id });
      done = end;
    }
    sections.push({ text: done ? aligned.slice(done) : aligned });
    return sections.filter((section) => section.text.text);
  };
}
