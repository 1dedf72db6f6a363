/** From a bundle's files to a model that can be called. */

import type { InferenceSession } from "onnxruntime-common";
import { Graph, type Runtime } from "./graph.js";
import {
  BundleError,
  checksum,
  ENCODER_FILE,
  GRAPH_FILE,
  MANIFEST_FILE,
  type Manifest,
  parseManifest,
  REPAIR,
  TOKENIZER_FILE,
  WEIGHTS_FILE,
} from "./manifest.js";
import { type Downloading, fromBytes, type Reader, type Source } from "./sources.js";
import { QuestionAnswerer } from "./tasks/answering.js";
import { Reranker, TextClassifier, ZeroShotClassifier } from "./tasks/classification.js";
import { Embedder } from "./tasks/embedding.js";
import { MaskFiller } from "./tasks/filling.js";
import { Generator } from "./tasks/generation.js";
import { Tagger } from "./tasks/tagging.js";
import { Tokenizer } from "./tokenizer/tokenizer.js";

const TASKS = {
  "text-classification": TextClassifier,
  "multi-label-classification": TextClassifier,
  regression: TextClassifier,
  reranking: Reranker,
  "zero-shot-classification": ZeroShotClassifier,
  "token-classification": Tagger,
  "question-answering": QuestionAnswerer,
  embeddings: Embedder,
  "fill-mask": MaskFiller,
  "text-generation": Generator,
  "text2text-generation": Generator,
  translation: Generator,
  summarization: Generator,
};

export type Task = keyof typeof TASKS;
export type Model<T extends Task = Task> = InstanceType<(typeof TASKS)[T]>;

export interface LoadOptions<T extends Task = Task> extends Downloading {
  /** The task that the app expects. It gives the model its type, and a bundle for another is refused. */
  task?: T;
  /** In place of `onnxruntime-web`. */
  runtime?: Runtime;
  /** Passed to ONNX Runtime. */
  session?: InferenceSession.SessionOptions;
}

/** What differs between a browser, Node and React Native. */
export interface Platform {
  runtime(): Promise<Runtime>;
  reader(address: string | URL, options: Downloading): Reader;
}

export function loaderOn(platform: Platform) {
  return async function load<T extends Task = Task>(source: Source, options: LoadOptions<T> = {}): Promise<Model<T>> {
    if (!source) throw new TypeError("Give the bundle's URL, its folder, or its files' bytes by name.");
    const runtime = options.runtime ?? (await platform.runtime());
    const isAddress = typeof source === "string" || source instanceof URL;
    const reader = isAddress ? platform.reader(source, options) : fromBytes(source);
    const manifest = await readManifest(reader, options.task);
    const files = await readFiles(reader, manifest, options);
    const failed = (what: string) => (error: unknown) => {
      const why = error instanceof Error ? error.message : error;
      throw new BundleError(`Cannot load the ${what} of ${reader.where}: ${why}`, { cause: error });
    };
    const tokenizer = await readTokenizer(files[TOKENIZER_FILE]).catch(failed(TOKENIZER_FILE));
    const weights = files[WEIGHTS_FILE] && { externalData: [{ path: WEIGHTS_FILE, data: files[WEIGHTS_FILE] }] };
    const open = (file: string) =>
      Graph.open(runtime, files[file], { ...weights, ...options.session }).catch(failed(file));
    const [graph, encoder] = [await open(GRAPH_FILE), files[ENCODER_FILE] && (await open(ENCODER_FILE))];
    return new TASKS[manifest.task as Task]({ manifest, tokenizer, graph, encoder }) as Model<T>;
  };
}

async function readManifest({ where, read }: Reader, expected?: Task): Promise<Manifest> {
  const bytes = await read(MANIFEST_FILE);
  if (!bytes) throw new BundleError(`${where} is not a bundle: it has no ${MANIFEST_FILE}.`);
  const manifest = parseManifest(bytes, where);
  const { task } = manifest;
  if (!Object.hasOwn(TASKS, task)) {
    throw new BundleError(`${where} is for ${task}, which this runtime cannot run: upgrade it.`);
  }
  if (expected && task !== expected) throw new BundleError(`${where} is for ${task}, not ${expected}.`);
  return manifest;
}

async function readFiles({ where, read }: Reader, { checksums }: Manifest, { onProgress }: Downloading) {
  const files: Record<string, Uint8Array> = {};
  for (const file of new Set([TOKENIZER_FILE, GRAPH_FILE, ...Object.keys(checksums)])) {
    const bytes = /[/\\]/.test(file) ? undefined : await read(file);
    if (!bytes) throw new BundleError(`${where} lacks ${file}. ${REPAIR}`);
    onProgress?.({ file, loaded: bytes.length, total: bytes.length });
    if ((await checksum(bytes)) !== checksums[file]) {
      throw new BundleError(`The ${file} of ${where} does not match its checksum. ${REPAIR}`);
    }
    files[file] = bytes;
  }
  return files;
}

async function readTokenizer(bytes: Uint8Array): Promise<Tokenizer> {
  return new Tokenizer(JSON.parse(new TextDecoder().decode(bytes)));
}
