/**
 * tokenizer.json, with the ids and offsets that Rust's tokenizers gives.
 *
 * WordPiece, BPE, Unigram and decoding are `@huggingface/tokenizers`'. It gives no offsets, so the steps before are ours.
 */

import { Tokenizer as Library, type Model } from "@huggingface/tokenizers";
import { finderOf, type Section } from "./added.js";
import { Aligned, type Span } from "./aligned.js";
import { type TokenizerConfig, unsupported } from "./config.js";
import { normalizerFor } from "./normalizers.js";
import { splitterFor } from "./splitters.js";
import { type Template, templateFor } from "./template.js";

/** A text's own tokens. Those of one word have the same number in `words`. */
export interface Encoding {
  ids: number[];
  offsets: Span[];
  words: number[];
}

/** One input of the graph. `sources` has the index of the text that each token is from, or null for a special token. */
export interface Row {
  ids: number[];
  segments: number[];
  sources: (number | null)[];
  truncated?: boolean;
  /** The one token that the answer is about, if there is such a token. */
  focus?: number;
}

export class Tokenizer {
  /** What marks a piece as going on from the one before, in WordPiece. */
  readonly continuation: string;
  private readonly library: Library;
  private readonly model: Model;
  private readonly template: Template;
  private readonly wordsOf: (text: string) => Section[];

  constructor(config: TokenizerConfig) {
    if (config.model.type === "WordLevel") unsupported(config.model);
    if (config.model.type === "Unigram" && config.model.byte_fallback) unsupported({ type: "Unigram byte fallback" });
    this.library = new Library({ ...config, normalizer: null, pre_tokenizer: null, post_processor: null }, {});
    this.model = this.library.model as Model;
    this.continuation = config.model.continuing_subword_prefix ?? "";
    this.template = templateFor(config.post_processor);

    const [normalize, split] = [normalizerFor(config.normalizer), splitterFor(config.pre_tokenizer)];
    const findRaw = finderOf(config.added_tokens.filter((token) => !token.normalized));
    const findNormalized = finderOf(
      config.added_tokens
        .filter((token) => token.normalized)
        .map((token) => ({ ...token, content: normalize(Aligned.of(token.content)).text })),
    );
    this.wordsOf = (text) =>
      findRaw(Aligned.of(text))
        .flatMap((part) => (part.id === undefined ? findNormalized(normalize(part.text)) : part))
        .flatMap((part) => (part.id === undefined ? split(part.text).map((word) => ({ text: word })) : part));
  }

  encode(text: string): Encoding {
    const encoding: Encoding = { ids: [], offsets: [], words: [] };
    for (const [index, { text: word, id }] of this.wordsOf(text).entries()) {
      const pieces = id === undefined ? this.model([word.text]) : [word.text];
      let start = 0;
      for (const piece of pieces) {
        const end = pieces.length === 1 ? word.text.length : start + piece.length - (start && this.continuation.length);
        encoding.offsets.push(this.trimmed(word.origin(start, end), piece, encoding.ids.length === 0));
        encoding.ids.push(id ?? this.idOf(piece) ?? (this.model.unk_token_id as number));
        encoding.words.push(index);
        start = end;
      }
    }
    return encoding;
  }

  /** Put the special tokens around the ids of a text or a pair. */
  row(...texts: number[][]): Row {
    const row: Row = { ids: [], segments: [], sources: [] };
    for (const { content, segment } of texts.length === 1 ? this.template.single : this.template.pair) {
      const source = typeof content === "number" ? content : null;
      for (const id of typeof content === "number" ? texts[content] : content) {
        row.ids.push(id);
        row.segments.push(segment);
        row.sources.push(source);
      }
    }
    return row;
  }

  decode(ids: number[], skipSpecial: boolean): string {
    const known = ids.filter((id) => this.library.id_to_token(id) !== undefined);
    const options = { skip_special_tokens: skipSpecial, clean_up_tokenization_spaces: false };
    return known.length ? this.library.decode(known, options) : "";
  }

  idOf(token: string): number | undefined {
    return this.library.token_to_id(token);
  }

  /** A byte-level token's offsets may leave out its spaces, apart from one that the tokenizer itself put first. */
  private trimmed([start, end]: Span, piece: string, first: boolean): Span {
    const { trimming } = this.template;
    if (!trimming?.trim_offsets) return [start, end];
    const leading = piece.search(/[^Ġ\p{White_Space}]|$/u);
    const trailing = piece.length - piece.search(/[Ġ\p{White_Space}]*$/u);
    const added = trimming.add_prefix_space && leading === 1 && (first || start === 0);
    const from = Math.min(start + (added ? 0 : leading), end);
    return [from, end < trailing ? end : Math.max(end - trailing, from)];
  }
}
