/** Extractive question answering: the span of a context, however long, that answers a question. */

import { checkCounts, checked, flagged, Predictor } from "../model.js";
import { likeliest, range, softmax } from "../scores.js";
import type { Row } from "../tokenizer/tokenizer.js";
import { cover, type Document, type Word, wordsOf } from "../windows.js";

// These are the defaults of transformers' pipeline.
const [WINDOW, OVERLAP, LONGEST_ANSWER] = [384, 128, 15];

/** `context.slice(start, end)` is `answer`. */
export interface Extract {
  answer: string;
  start: number;
  end: number;
  score: number;
  truncated?: true;
}

export interface AnswerOptions {
  context: string;
  /** Give a list of this many answers, the likeliest first. */
  topK?: number;
  /** Give an empty answer where the model finds none. */
  handleImpossibleAnswer?: boolean;
  /** In tokens. */
  maxAnswerLen?: number;
}

export class QuestionAnswerer extends Predictor {
  readonly task = "question-answering";

  override encode(question: string, context: string): Row[] {
    return this.document(question, context).windows;
  }

  predict(question: string, options: AnswerOptions & { topK: number }): Promise<Extract[]>;
  predict(question: string, options: AnswerOptions & { topK?: undefined }): Promise<Extract>;
  predict(question: string, options: AnswerOptions): Promise<Extract | Extract[]>;
  async predict(question: string, options: AnswerOptions): Promise<Extract | Extract[]> {
    if (options?.context === undefined) throw new TypeError("Give the text to search: predict(question, { context }).");
    const { context, topK, handleImpossibleAnswer, maxAnswerLen = LONGEST_ANSWER } = options;
    checkCounts({ topK, maxAnswerLen });
    const document = this.document(question, context);
    const logits = await Promise.all(document.windows.map((window) => this.output("logits", window)));
    // Several spans can give the same words, and their scores add up, so more than `topK` are needed.
    const { extracts, nothing } = decode(document, logits, 2 * (topK ?? 1) + 10, maxAnswerLen);
    if (handleImpossibleAnswer || !extracts.length) extracts.push(nothing);
    const ranked = extracts.sort((a, b) => b.score - a.score).map((x) => flagged(x, document.windows[0].truncated));
    return topK === undefined ? ranked[0] : ranked.slice(0, topK);
  }

  protected override referenceOptions(context?: string): object {
    return { context };
  }

  private document(...pair: string[]): Document {
    const window = Math.min(this.manifest.max_length, WINDOW);
    return cover(this.tokenizer, checked(pair), window, Math.min(window >> 1, OVERLAP));
  }
}

/** windows: each (tokens, 2), the logits of being the answer's start and its end. */
function decode(document: Document, windows: Float32Array[], count: number, longest: number) {
  const words = wordsOf(document);
  const wordAt = (token: number) => words.findLast((word) => word.firstToken <= token) as Word;
  const extracts = new Map<string, Extract>();
  const nothing: Extract = { answer: "", start: 0, end: 0, score: 1 };
  for (const [index, [from, to]] of document.covered.entries()) {
    // The first token stands for "no answer".
    const places = [0, ...range(document.lead, document.lead + to - from)];
    const [starts, ends] = [0, 1].map((side) => softmax(places.map((at) => windows[index][2 * at + side])));
    nothing.score = Math.min(nothing.score, starts[0] * ends[0]);
    const reach = Math.min(longest, to - from);
    const scores = new Float32Array((to - from) * reach).map((_, span) => {
      const first = 1 + Math.floor(span / reach);
      return starts[first] * (ends[first + (span % reach)] ?? 0);
    });
    for (const span of likeliest(scores, count)) {
      const first = from + Math.floor(span / reach);
      const last = first + (span % reach);
      if (last >= to) continue;
      const [{ start }, { end }] = [wordAt(first), wordAt(last)];
      const answer = document.text.slice(start, end);
      const extract = extracts.get(answer.toLowerCase()) ?? { answer, start, end, score: 0 };
      extract.score += scores[span];
      extracts.set(answer.toLowerCase(), extract);
    }
  }
  return { extracts: [...extracts.values()], nothing };
}
