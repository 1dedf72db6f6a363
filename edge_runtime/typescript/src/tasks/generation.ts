/** Tasks that write text: continuing a prompt, chatting, translating and summarising. */

import { Cache } from "../generation/cache.js";
import { type ChatSettings, type Message, render } from "../generation/chat.js";
import { type Controls, controlsOf, mostNew } from "../generation/controls.js";
import { decode, type Request } from "../generation/decoding.js";
import type { Graph, Tensors } from "../graph.js";
import { type Bundle, checked, Predictor } from "../model.js";
import type { Row } from "../tokenizer/tokenizer.js";

// How a token is spelt can depend on those before it, as with the space that opens a word.
const CONTEXT_TOKENS = 4;
const BROKEN_CHARACTER = "\ufffd";
const REFERENCE_DECODING = { maxNewTokens: 4, numBeams: 1, doSample: false };

export type Prompt = string | Message[];
export type GenerateOptions = Partial<Controls>;

export interface Generated {
  /** The new text. */
  text: string;
  /** Its tokens, with the one that ended it. */
  ids: number[];
  /** Whether the input was cut to fit the model. */
  truncated: boolean;
  /** Whether the model ended the text, and not a limit on its length. */
  finished: boolean;
}

interface Settings extends ChatSettings {
  prefix: string;
  start: number[];
  longest: number;
  decoding: object;
}

interface Job extends Request {
  cache: Cache;
  truncated: boolean;
}

export class Generator extends Predictor {
  readonly task = this.manifest.task as "text-generation" | "text2text-generation" | "translation" | "summarization";
  private readonly settings = this.manifest.settings as unknown as Settings;
  private readonly hasSource = this.task !== "text-generation";
  private readonly encoder?: Graph;

  constructor(bundle: Bundle) {
    super(bundle);
    this.encoder = bundle.encoder;
  }

  override encode(text: string): Row[] {
    const prefixed = this.settings.prefix + checked([text])[0];
    return this.hasSource ? super.encode(prefixed) : [this.tokenizer.row(this.tokenizer.encode(prefixed).ids)];
  }

  /** The new text, decoded as the model's own settings say unless `options` change them. */
  async predict(prompt: Prompt, options: GenerateOptions = {}): Promise<string> {
    return (await this.generate(prompt, options)).text;
  }

  /** As `predict`, with the tokens and why they ended. */
  async generate(prompt: Prompt, options: GenerateOptions = {}): Promise<Generated> {
    const job = await this.job(prompt, options);
    const ids: number[] = [];
    for await (const token of decode(job.cache, job)) ids.push(token);
    const forced = job.controls.forcedEosTokenId.length > 0 && ids.length === job.mostNew;
    return { text: this.speller(job)(ids), ids, truncated: job.truncated, finished: !forced && job.ends(ids) };
  }

  /** The new text in pieces of whole characters. A beam search knows its text only at the end. */
  async *stream(prompt: Prompt, options: GenerateOptions = {}): AsyncGenerator<string> {
    const job = await this.job(prompt, options);
    const [spell, ids] = [this.speller(job), [] as number[]];
    let [text, given] = ["", 0];
    for await (const token of decode(job.cache, job)) {
      ids.push(token);
      text = spell(ids);
      if (text.length <= given || text.endsWith(BROKEN_CHARACTER)) continue;
      yield text.slice(given);
      given = text.length;
    }
    if (text.length > given) yield text.slice(given);
  }

  override async dispose(): Promise<void> {
    await Promise.all([super.dispose(), this.encoder?.release()]);
  }

  protected override referenceOptions(): object {
    return REFERENCE_DECODING;
  }

  private async job(input: Prompt, options: GenerateOptions): Promise<Job> {
    const { start, longest, decoding } = this.settings;
    const controls = controlsOf(decoding, options, this.graph.shapeOf("logits")[2]);
    const row = Array.isArray(input) ? await this.conversation(input) : this.encode(input)[0];
    const whole = this.hasSource || !row.ids.length ? start : row.ids;
    // A prompt that fills the model keeps its end, and leaves room for the new text.
    const fills = whole.length >= longest;
    const prompt = fills ? whole.slice(-Math.max(longest - mostNew(controls, longest), longest >> 1)) : whole;
    // Unless `exact`, a quantized graph computes only the highest logits in full.
    const exact = new this.graph.runtime.Tensor("bool", [controls.doSample], []);
    return {
      prompt,
      controls,
      mostNew: Math.min(mostNew(controls, prompt.length), longest - prompt.length),
      ends: (ids) => this.ends(controls, ids),
      cache: new Cache(this.graph, { exact, ...(await this.remember(row.ids)) }),
      truncated: fills || !!row.truncated,
    };
  }

  /** The template writes the special tokens itself. */
  private async conversation(messages: Message[]): Promise<Pick<Row, "ids" | "truncated">> {
    const { ids } = this.tokenizer.encode(await render(messages, this.settings));
    const kept = this.hasSource ? ids.slice(0, this.manifest.max_length) : ids;
    return { ids: kept, truncated: kept.length < ids.length };
  }

  /** What cross-attention reads of the source. */
  private async remember(ids: number[]): Promise<Tensors> {
    if (!this.encoder) return {};
    const source_mask = this.encoder.integers(ids.map(() => 1));
    return { source_mask, ...(await this.encoder.run({ source_ids: this.encoder.integers(ids), source_mask })) };
  }

  private ends({ eosTokenId, stopStrings }: Controls, ids: number[]): boolean {
    const recent = (stop: string) => ids.slice(-new TextEncoder().encode(stop).length - 1);
    return (
      eosTokenId.includes(ids[ids.length - 1]) ||
      stopStrings.some((stop) => this.tokenizer.decode(recent(stop), false).includes(stop))
    );
  }

  private speller({ prompt }: Job): (ids: number[]) => string {
    const context = this.hasSource ? [] : prompt.slice(-CONTEXT_TOKENS);
    while (this.tokenizer.decode(context, true).startsWith(BROKEN_CHARACTER)) context.shift();
    const before = this.tokenizer.decode(context, true).length;
    return (ids) => this.tokenizer.decode(context.concat(ids), true).slice(before);
  }
}
