/** The manifest: what a bundle holds, and proof that its files are whole. */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";

const FORMAT = "compress-bundle";
const FORMAT_VERSION = 2;
const MAX_MANIFEST_BYTES = 2 ** 26;
const MAX_LENGTH = 2 ** 24;
export const MANIFEST_FILE = "manifest.json";
export const GRAPH_FILE = "model.onnx";
export const ENCODER_FILE = "encoder.onnx";
export const WEIGHTS_FILE = "weights.bin";
export const TOKENIZER_FILE = "tokenizer.json";
export const REPAIR = "Copy or build the bundle again.";

/** The source is not a bundle that this runtime can run. */
export class BundleError extends Error {
  override name = "BundleError";
}

export interface Reference {
  text: string | [string, string];
  ids: number[];
  answer: unknown;
}

export interface Manifest {
  task: string;
  labels: string[];
  max_length: number;
  precision: string;
  target: string;
  checksums: Record<string, string>;
  references: Reference[];
  settings: Record<string, unknown>;
}

const REQUIRED = {
  format_version: Number.isInteger,
  task: (value: unknown) => typeof value === "string",
  labels: Array.isArray,
  max_length: (value: unknown) => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= MAX_LENGTH,
  checksums: (value: unknown) => value instanceof Object,
  references: Array.isArray,
};

export function parseManifest(bytes: Uint8Array, where: string): Manifest {
  const damaged = (why: string) => new BundleError(`The ${MANIFEST_FILE} of ${where} is damaged (${why}). ${REPAIR}`);
  if (bytes.length > MAX_MANIFEST_BYTES) throw damaged("it is over the limit of 64 MiB");
  let fields: Record<string, unknown>;
  try {
    fields = { ...JSON.parse(new TextDecoder().decode(bytes)) };
  } catch {
    // Many servers answer a wrong address with their front page.
    if (bytes[0] === "<".charCodeAt(0))
      throw new BundleError(`${where} is not a bundle: its ${MANIFEST_FILE} is a page.`);
    throw damaged("it is not JSON");
  }
  if (fields.format !== FORMAT) throw new BundleError(`${where} is not a bundle: its format is ${fields.format}.`);
  if (Number(fields.format_version) > FORMAT_VERSION) {
    throw new BundleError(
      `${where} has format version ${fields.format_version}. This runtime reads version ${FORMAT_VERSION}: upgrade it.`,
    );
  }
  for (const [name, isValid] of Object.entries(REQUIRED)) if (!isValid(fields[name])) throw damaged(`no ${name}`);
  return { settings: {}, ...fields } as unknown as Manifest;
}

export async function checksum(bytes: Uint8Array): Promise<string> {
  // React Native and pages on plain HTTP have no WebCrypto, and it refuses shared memory.
  const subtle = bytes.buffer instanceof ArrayBuffer ? globalThis.crypto?.subtle : undefined;
  return bytesToHex(subtle ? new Uint8Array(await subtle.digest("SHA-256", bytes as BufferSource)) : sha256(bytes));
}
