/** Where the special tokens go around a text or a pair, and which segment each token is in. */

import { type ProcessorConfig, type TemplateItem, type Trimming, unsupported } from "./config.js";

/** Special tokens' ids, or the index of a text. */
export type Slot = { content: number[] | number; segment: number };

export interface Template {
  single: Slot[];
  pair: Slot[];
  trimming?: Trimming;
}

const slots = (segment: number, ...contents: Slot["content"][]) => contents.map((content) => ({ content, segment }));
const PLAIN: Template = { single: slots(0, 0), pair: [...slots(0, 0), ...slots(1, 1)] };

export function templateFor(config: ProcessorConfig | null, before = PLAIN): Template {
  if (config === null) return before;
  switch (config.type) {
    case "Sequence":
      return config.processors.reduce((template, step) => templateFor(step, template), before);
    case "ByteLevel":
      return { ...before, trimming: config };
    case "BertProcessing":
    case "RobertaProcessing": {
      const [cls, sep] = [[config.cls[1]], [config.sep[1]]];
      const single = slots(0, cls, 0, sep);
      return config.type === "BertProcessing"
        ? { ...before, single, pair: [...single, ...slots(1, 1, sep)] }
        : { single, pair: [...single, ...slots(0, sep, 1, sep)], trimming: config };
    }
    case "TemplateProcessing": {
      const slot = (item: TemplateItem): Slot =>
        "Sequence" in item
          ? { content: item.Sequence.id === "A" ? 0 : 1, segment: item.Sequence.type_id }
          : { content: config.special_tokens[item.SpecialToken.id].ids, segment: item.SpecialToken.type_id };
      return { ...before, single: config.single.map(slot), pair: config.pair.map(slot) };
    }
    default:
      return unsupported(config);
  }
}
