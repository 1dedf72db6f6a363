/** A decoder's keys and values. Each step's `present` outputs are the next step's `past` inputs. */

import type { Tensor } from "onnxruntime-common";
import type { Graph, Tensors } from "../graph.js";
import { range } from "../scores.js";

// A long prompt is read in parts, which bounds the memory of its attention.
const PROMPT_TOKENS_AT_ONCE = 256;
// Every step copies the whole cache, so it has little room to spare.
const SPARE_TOKENS = 16;

/** One input, which has a row for each of its beams. */
export class Cache {
  /** Each is (rows, heads, capacity, size). */
  private past: Tensors = {};
  private length = 0;
  private capacity = 0;

  /** `fixed` are the inputs that stay the same: the memory of a source, and `exact`. */
  constructor(
    private readonly graph: Graph,
    private readonly fixed: Tensors,
  ) {
    for (const name of graph.session.outputNames.filter((name) => name !== "logits")) {
      const [, heads, , size] = graph.shapeOf(name);
      this.past[name.replace("present", "past")] = this.zeros([1, heads, 0, size]);
    }
  }

  /** Read the prompt, and return the logits that follow it. */
  async start(prompt: number[]): Promise<Float32Array> {
    for (let at = 0; ; at += PROMPT_TOKENS_AT_ONCE) {
      const [logits] = await this.step([prompt.slice(at, at + PROMPT_TOKENS_AT_ONCE)]);
      if (this.length === prompt.length) return logits;
    }
  }

  /** Add as many tokens to each row, and return the logits that follow each. */
  async step(rows: number[][]): Promise<Float32Array[]> {
    const { graph } = this;
    const dims = [rows.length, rows[0].length];
    const positions = range(this.length, this.length + dims[1]);
    this.length += dims[1];
    if (this.length > this.capacity) this.grow();
    const { logits, ...present } = await graph.run({
      ...this.fixed,
      ...this.past,
      input_ids: graph.integers(rows.flat(), dims),
      positions: graph.integers(
        rows.flatMap(() => positions),
        dims,
      ),
      focus: graph.integers([dims[1] - 1], [1]),
    });
    for (const [name, tensor] of Object.entries(present)) this.past[name.replace("present", "past")] = tensor;
    return rows.map((_, row) => part(logits, row, rows.length));
  }

  /** Make each row go on from its parent. */
  follow(parents: number[]): void {
    for (const [name, old] of Object.entries(this.past)) {
      this.past[name] = this.zeros([parents.length, ...old.dims.slice(1)]);
      for (const [row, parent] of parents.entries()) {
        part(this.past[name], row, parents.length).set(part(old, parent, old.dims[0]));
      }
    }
  }

  private grow(): void {
    this.capacity = this.length + SPARE_TOKENS;
    for (const [name, old] of Object.entries(this.past)) {
      const [rows, heads, , size] = old.dims;
      this.past[name] = this.zeros([rows, heads, this.capacity, size]);
      for (const head of range(0, rows * heads)) {
        part(this.past[name], head, rows * heads).set(part(old, head, rows * heads));
      }
    }
  }

  private zeros(dims: number[]): Tensor {
    return new this.graph.runtime.Tensor("float32", new Float32Array(dims.reduce((a, b) => a * b)), dims);
  }
}

/** A view of one of a tensor's `count` equal parts. */
function part(tensor: Tensor, index: number, count: number): Float32Array {
  const size = tensor.data.length / count;
  return (tensor.data as Float32Array).subarray(index * size, (index + 1) * size);
}
