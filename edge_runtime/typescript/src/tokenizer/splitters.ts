/** Pre-tokenizers that keep offsets: from normalized text to the words that the model cuts further. */

import { ByteLevelPreTokenizer } from "@huggingface/tokenizers";
import { type Aligned, matches, type Span } from "./aligned.js";
import { type Behavior, compile, type SplitterConfig, unsupported } from "./config.js";

export type Splitter = (text: Aligned) => Aligned[];

const PUNCTUATION = "\\p{P}!-/:-@\\[-`{-~";
const BERT_WORD = `[${PUNCTUATION}]|[^${PUNCTUATION}\\s]+`;
const GPT2_WORD = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

/** Whether a part joins the one before it, given which of the two are delimiters. */
const JOINS: Record<Behavior, (before: boolean, now: boolean) => boolean> = {
  Removed: () => false,
  Isolated: () => false,
  Contiguous: (before, now) => before === now,
  MergedWithPrevious: (before, now) => !before && now,
  MergedWithNext: (before, now) => before && !now,
};

function split(pattern: RegExp, behavior: Behavior, invert = false): Splitter {
  return (text) => {
    const parts: Span[] = [];
    let [done, before] = [0, false];
    const take = (end: number, delimiter: boolean) => {
      if (end === done) return;
      if (done > 0 && JOINS[behavior](before, delimiter)) parts[parts.length - 1][1] = end;
      else if (!delimiter || behavior !== "Removed") parts.push([done, end]);
      [done, before] = [end, delimiter];
    };
    for (const [start, end] of matches(text.text, pattern)) {
      take(start, invert);
      take(end, !invert);
    }
    take(text.text.length, invert);
    return parts.map(([start, end]) => text.slice(start, end));
  };
}

const keep = (words: string) => split(compile({ Regex: words }), "Removed", true);
const whole: Splitter = (text) => [text];

export function splitterFor(config: SplitterConfig | null): Splitter {
  if (config === null) return whole;
  switch (config.type) {
    case "Sequence": {
      const steps = config.pretokenizers.map(splitterFor);
      return (text) => steps.reduce((words, step) => words.flatMap(step), [text]);
    }
    case "BertPreTokenizer":
      return keep(BERT_WORD);
    case "Whitespace":
      return keep("\\w+|[^\\w\\s]+");
    case "WhitespaceSplit":
      return keep("\\S+");
    case "Punctuation":
      return split(compile({ Regex: `[${PUNCTUATION}]` }), config.behavior);
    case "Digits":
      return split(/\p{N}/gu, config.individual_digits ? "Isolated" : "Contiguous");
    case "Split":
      return split(compile(config.pattern), config.behavior, config.invert);
    case "Metaspace": {
      const { replacement: mark, prepend_scheme: scheme } = config;
      const words = config.split ? split(compile({ String: mark }), "MergedWithNext") : whole;
      return (text) => {
        const marked = text.replace(/ /g, mark);
        const prepends = scheme === "always" || (scheme === "first" && text.origin(0, 1)[0] === 0);
        return words(prepends && !marked.text.startsWith(mark) ? marked.prepend(mark) : marked);
      };
    }
    case "ByteLevel": {
      const words = config.use_regex ? keep(GPT2_WORD) : whole;
      const library = new ByteLevelPreTokenizer({ ...config, add_prefix_space: false, use_regex: false });
      const asBytes = (character: string) => library.pre_tokenize_text(character)[0];
      return (text) =>
        words(config.add_prefix_space && !text.text.startsWith(" ") ? text.prepend(" ") : text).map((word) =>
          word.rewrite(/[^!-~]/gu, asBytes),
        );
    }
    default:
      return unsupported(config);
  }
}
