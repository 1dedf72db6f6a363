/** The parts of tokenizer.json that this host reads itself. */

import { SplitPreTokenizer } from "@huggingface/tokenizers";

export type Pattern = { String: string } | { Regex: string };
export type Behavior = "Removed" | "Isolated" | "MergedWithPrevious" | "MergedWithNext" | "Contiguous";

export type NormalizerConfig =
  | { type: "Sequence"; normalizers: NormalizerConfig[] }
  | { type: "NFC" | "NFD" | "NFKC" | "NFKD" | "Lowercase" | "StripAccents" }
  | { type: "Strip"; strip_left: boolean; strip_right: boolean }
  | { type: "Replace"; pattern: Pattern; content: string }
  | { type: "Prepend"; prepend: string }
  | { type: "Precompiled"; precompiled_charsmap: string }
  | {
      type: "BertNormalizer";
      clean_text: boolean;
      handle_chinese_chars: boolean;
      strip_accents: boolean | null;
      lowercase: boolean;
    };

export type SplitterConfig =
  | { type: "Sequence"; pretokenizers: SplitterConfig[] }
  | { type: "BertPreTokenizer" | "Whitespace" | "WhitespaceSplit" }
  | { type: "Punctuation"; behavior: Behavior }
  | { type: "Digits"; individual_digits: boolean }
  | { type: "Split"; pattern: Pattern; behavior: Behavior; invert: boolean }
  | { type: "Metaspace"; replacement: string; prepend_scheme: "always" | "first" | "never"; split: boolean }
  | { type: "ByteLevel"; add_prefix_space: boolean; use_regex: boolean };

type Item = { id: string; type_id: number };
export type TemplateItem = { SpecialToken: Item } | { Sequence: Item };
export type Trimming = { trim_offsets: boolean; add_prefix_space: boolean };
type Marks = Record<"cls" | "sep", [string, number]>;

export type ProcessorConfig =
  | { type: "Sequence"; processors: ProcessorConfig[] }
  | ({ type: "ByteLevel" } & Trimming)
  | ({ type: "BertProcessing" } & Marks)
  | ({ type: "RobertaProcessing" } & Marks & Trimming)
  | {
      type: "TemplateProcessing";
      single: TemplateItem[];
      pair: TemplateItem[];
      special_tokens: Record<string, { ids: number[] }>;
    };

export interface AddedToken {
  id: number;
  content: string;
  single_word: boolean;
  lstrip: boolean;
  rstrip: boolean;
  normalized: boolean;
}

export interface TokenizerConfig {
  added_tokens: AddedToken[];
  normalizer: NormalizerConfig | null;
  pre_tokenizer: SplitterConfig | null;
  post_processor: ProcessorConfig | null;
  model: { type: string; continuing_subword_prefix?: string | null; byte_fallback?: boolean };
}

/** tokenizer.json has Oniguruma's dialect, which the library translates. */
export function compile(pattern: Pattern): RegExp {
  return new SplitPreTokenizer({ type: "Split", pattern, behavior: "Isolated", invert: true }).pattern as RegExp;
}

export function unsupported(config: { type: string }): never {
  throw new Error(`its ${config.type} step is not supported in JavaScript`);
}
