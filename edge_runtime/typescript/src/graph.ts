/** An ONNX graph, loaded into whichever ONNX Runtime the app has. */

import type { InferenceSession, Tensor, TensorConstructor } from "onnxruntime-common";

/** The module `onnxruntime-web`, `onnxruntime-node` or `onnxruntime-react-native`. */
export interface Runtime {
  InferenceSession: {
    create(graph: Uint8Array, options?: InferenceSession.SessionOptions): Promise<InferenceSession>;
  };
  Tensor: TensorConstructor;
}

export type Tensors = Record<string, Tensor>;

let lastTurn: Promise<unknown> = Promise.resolve();

/** All WebAssembly sessions share one stack, so their calls must not interleave. */
function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const turn = lastTurn.then(work);
  lastTurn = turn.catch(() => {});
  return turn;
}

export class Graph {
  private released = false;

  private constructor(
    readonly runtime: Runtime,
    readonly session: InferenceSession,
  ) {}

  static async open(runtime: Runtime, bytes: Uint8Array, options: InferenceSession.SessionOptions): Promise<Graph> {
    const settings = { logSeverityLevel: 3, ...options } as const;
    return new Graph(runtime, await inTurn(() => runtime.InferenceSession.create(bytes, settings)));
  }

  /** Inputs that the graph does not take are ignored. */
  run(inputs: Tensors, outputs = this.session.outputNames): Promise<Tensors> {
    const feeds = Object.fromEntries(this.session.inputNames.map((name) => [name, inputs[name]]));
    return inTurn(() => {
      if (this.released) throw new Error("The model has been disposed of. Load it again.");
      return this.session.run(feeds, outputs);
    });
  }

  /** An axis whose size varies is NaN. */
  shapeOf(output: string): number[] {
    const found = this.session.outputMetadata.find(({ name }) => name === output);
    return found?.isTensor ? found.shape.map(Number) : [];
  }

  integers(values: number[], dims = [1, values.length]): Tensor {
    return new this.runtime.Tensor("int64", new BigInt64Array(values.map(BigInt)), dims);
  }

  release(): Promise<void> {
    return inTurn(async () => {
      if (!this.released) await this.session.release();
      this.released = true;
    });
  }
}
