/** Where a bundle's files come from. */

import { BundleError } from "./manifest.js";

/** A bundle's address or folder, or its files' bytes by name. */
export type Source = string | URL | Record<string, Uint8Array | ArrayBuffer>;

/** `total` is undefined where the server does not tell it, until the file is whole. */
export interface Progress {
  file: string;
  loaded: number;
  total: number | undefined;
}

export interface Reader {
  /** The bundle, as messages name it. */
  where: string;
  /** Resolves to undefined if there is no such file. */
  read(file: string): Promise<Uint8Array | undefined>;
}

export interface Downloading {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
  /** In place of the global `fetch`, to add headers or a cache. */
  fetch?: (url: URL, init: RequestInit) => Promise<Response>;
}

export function fromBytes(files: Record<string, Uint8Array | ArrayBuffer>): Reader {
  return {
    where: "the bundle in memory",
    read: async (file) => (files[file] instanceof ArrayBuffer ? new Uint8Array(files[file]) : files[file]),
  };
}

/** The address's query, such as a version or a signature, goes with each file's request. */
export function fromUrl(address: URL, { onProgress, signal, fetch: request = fetch }: Downloading): Reader {
  const where = address.href.replace(/\/?([?#].*)?$/, "");
  return {
    where,
    async read(file) {
      const failed = (why: string, cause?: unknown) =>
        new BundleError(`Cannot download ${where}/${file}: ${why}.`, { cause });
      const interrupted = (error: Error): never => {
        throw signal?.aborted ? error : failed(error.message, error);
      };
      const url = new URL(`${where}/${encodeURIComponent(file)}${address.search}`);
      const response = await request(url, { signal }).catch(interrupted);
      if (response.status === 404) return undefined;
      if (!response.ok) throw failed(`the server answered ${response.status}`);
      return receive(response, (loaded, total) => onProgress?.({ file, loaded, total })).catch(interrupted);
    },
  };
}

async function receive(response: Response, report: (loaded: number, total?: number) => void): Promise<Uint8Array> {
  // React Native's fetch has no streams.
  if (!response.body) return new Uint8Array(await response.arrayBuffer());
  // A compressed response states its size before decompression.
  const stated = response.headers.has("content-encoding") ? 0 : Number(response.headers.get("content-length"));
  const [reader, chunks] = [response.body.getReader(), [] as Uint8Array[]];
  let loaded = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    report(loaded, stated > loaded ? stated : undefined);
    chunks.push(chunk.value);
    loaded += chunk.value.length;
  }
  const bytes = new Uint8Array(loaded);
  let filled = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, filled);
    filled += chunk.length;
  }
  return bytes;
}
