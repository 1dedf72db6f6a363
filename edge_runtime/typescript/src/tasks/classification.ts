/** Tasks that give each label a score for a text or a pair of texts. */

import { checkCounts, flagged, Predictor } from "../model.js";
import { likeliest, softmax } from "../scores.js";

export interface Answer {
  label: string;
  score: number;
  truncated?: true;
}

export interface ClassifyOptions {
  /** The second text, for a model that reads two. */
  pair?: string;
  /** Give a list of this many labels, the likeliest first. */
  topK?: number;
  /** Give a list of the labels that score above this. */
  threshold?: number;
}

export interface ZeroShotOptions extends ClassifyOptions {
  labels?: string[];
  /** The statement to test for each label, with `{}` where the label goes. */
  template?: string;
  /** Score each label by itself. */
  multiLabel?: boolean;
}

type Listing = { topK: number } | { threshold: number };
const TEMPLATE = "This example is {}.";

abstract class Scorer<Options extends ClassifyOptions> extends Predictor {
  predict(text: string, options: Options & Listing): Promise<Answer[]>;
  predict(text: string, options?: Options & { topK?: undefined; threshold?: undefined }): Promise<Answer>;
  predict(text: string, options?: Options): Promise<Answer | Answer[]>;
  async predict(text: string, options = {} as Options): Promise<Answer | Answer[]> {
    const { topK, threshold } = options;
    checkCounts({ topK });
    const { labels, scores, truncated } = await this.score(text, options);
    const alone = topK === undefined && threshold === undefined;
    const answers = likeliest(scores, alone ? 1 : (topK ?? labels.length))
      .filter((index) => threshold === undefined || scores[index] > threshold)
      .map((index) => flagged({ label: labels[index], score: scores[index] }, truncated));
    return alone ? answers[0] : answers;
  }

  protected async score(text: string, { pair }: Options) {
    const [row] = pair === undefined ? this.encode(text) : this.encode(text, pair);
    const scores = Array.from(await this.output("scores", row));
    return { labels: this.manifest.labels, scores, truncated: row.truncated };
  }
}

export class TextClassifier extends Scorer<ClassifyOptions> {
  readonly task = this.manifest.task as "text-classification" | "multi-label-classification" | "regression";
}

export class Reranker extends Scorer<ClassifyOptions> {
  readonly task = "reranking";

  /** Each passage's `index` and `score`, the most relevant first. */
  async rank(query: string, passages: string[], { topK }: { topK?: number } = {}): Promise<Ranked[]> {
    checkCounts({ topK });
    const ranked: Ranked[] = [];
    for (const [index, pair] of passages.entries()) ranked.push({ index, ...(await this.predict(query, { pair })) });
    return ranked.sort((a, b) => b.score - a.score).slice(0, topK);
  }
}

export interface Ranked extends Answer {
  index: number;
}

/** Asks an NLI model which label a text entails. Without labels, a pair gets the NLI model's own answer. */
export class ZeroShotClassifier extends Scorer<ZeroShotOptions> {
  readonly task = "zero-shot-classification";

  protected override async score(text: string, options: ZeroShotOptions) {
    const { labels, pair, template = TEMPLATE, multiLabel } = options;
    if (labels === undefined && pair !== undefined) return super.score(text, options);
    if (!Array.isArray(labels) || !labels.length || pair !== undefined) {
      throw new TypeError("Zero-shot classification needs one text, and a list of labels to choose from.");
    }
    if (!template.includes("{}")) {
      throw new RangeError(`The template must have {} where the label goes, as in '${TEMPLATE}'`);
    }
    const rows = labels.flatMap((label) => this.encode(text, template.split("{}").join(label)));
    const logits = await Promise.all(rows.map((row) => this.output("logits", row)));
    const entailed = Math.max(
      this.manifest.labels.findIndex((label) => /^entail/i.test(label)),
      0,
    );
    const contradicted = entailed === 0 ? this.manifest.labels.length - 1 : 0;
    const scores =
      multiLabel || labels.length === 1
        ? logits.map((own) => softmax([own[contradicted], own[entailed]])[1])
        : softmax(logits.map((own) => own[entailed]));
    return { labels, scores, truncated: rows.some((row) => row.truncated) };
  }
}
