/** What every task's model shares: a graph, a tokenizer, and the checks on what it is called with. */

import type { Graph } from "./graph.js";
import type { Manifest } from "./manifest.js";
import { type SelfTest, selfTest } from "./self-test.js";
import type { Row, Tokenizer } from "./tokenizer/tokenizer.js";
import { cut } from "./windows.js";

export interface Bundle {
  manifest: Manifest;
  tokenizer: Tokenizer;
  graph: Graph;
  /** An encoder-decoder's graph that reads the source. */
  encoder?: Graph;
}

export abstract class Predictor {
  abstract readonly task: string;
  readonly manifest: Manifest;
  readonly tokenizer: Tokenizer;
  readonly graph: Graph;

  constructor(bundle: Bundle) {
    this.manifest = bundle.manifest;
    this.tokenizer = bundle.tokenizer;
    this.graph = bundle.graph;
  }

  abstract predict(text: string, options?: object): Promise<unknown>;

  /** The rows that the graph reads for a text or a pair. */
  encode(...texts: string[]): Row[] {
    return [cut(this.tokenizer, checked(texts), this.manifest.max_length)];
  }

  /** Run the bundle's reference inputs, and compare with the ids and answers that were stored with them. */
  selfTest(): Promise<SelfTest> {
    return selfTest(this.manifest, async (text) => {
      const [first, second] = [text].flat();
      return {
        ids: this.encode(...[text].flat())[0].ids,
        answer: await this.predict(first, this.referenceOptions(second)),
      };
    });
  }

  /** Free the graph's memory, which garbage collection does not. */
  dispose(): Promise<void> {
    return this.graph.release();
  }

  /** The options with which a reference's answer was made. */
  protected referenceOptions(pair?: string): object {
    return { pair };
  }

  /** Rows go one at a time. A web bundle scales all of a call's tokens together, so a batch would change answers. */
  protected async output(name: string, row: Row): Promise<Float32Array> {
    const { graph } = this;
    const inputs = {
      input_ids: graph.integers(row.ids),
      attention_mask: graph.integers(row.ids.map(() => 1)),
      token_type_ids: graph.integers(row.segments),
      ...(row.focus !== undefined && { focus: graph.integers([row.focus]) }),
    };
    return (await graph.run(inputs, [name]))[name].data as Float32Array;
  }
}

export function checked(texts: unknown[]): string[] {
  for (const text of texts) {
    if (Array.isArray(text)) throw new TypeError("The input must be a string. For a list, call once for each text.");
    if (typeof text !== "string") throw new TypeError(`The input must be a string, not ${typeof text}.`);
  }
  return texts as string[];
}

export function checkCounts(counts: Record<string, number | undefined>): void {
  for (const [name, count = 1] of Object.entries(counts)) {
    if (!Number.isInteger(count) || count < 1) throw new RangeError(`${name} must be at least 1, not ${count}.`);
  }
}

/** `truncated` is in an answer only when it is true. */
export function flagged<T>(answer: T, truncated?: boolean): T {
  return truncated ? { ...answer, truncated } : answer;
}
