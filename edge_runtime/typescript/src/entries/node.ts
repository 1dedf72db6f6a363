import { readFile, realpath, stat } from "node:fs/promises";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { loaderOn } from "../bundle.js";
import { BundleError, MANIFEST_FILE } from "../manifest.js";
import { fromUrl, type Reader } from "../sources.js";

export * from "../public.js";

// ONNX Runtime's native builds send telemetry unless this is set before they start.
process.env.ORT_DISABLE_TELEMETRY ??= "1";

/** Load a bundle from a folder, a URL, or its files' bytes. */
export const load = loaderOn({
  runtime: () => import("onnxruntime-web"),
  reader(address, options) {
    if (/^https?:/i.test(String(address))) return fromUrl(new URL(address), options);
    return fromFolder(/^file:/i.test(String(address)) ? fileURLToPath(address) : String(address));
  },
});

function fromFolder(where: string): Reader {
  const failed = (error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT" || error.code === "ENOTDIR") return undefined;
    throw new BundleError(`Cannot read ${where}: ${error.message}`, { cause: error });
  };
  const liesInside = async (file: string) =>
    (await realpath(join(where, file))).startsWith(join(await realpath(where), sep));
  async function read(file: string) {
    if (!(await stat(join(where, file))).isFile()) return undefined;
    // A cache, such as the hub's, keeps a whole bundle as links.
    if (!(await liesInside(file)) && (await liesInside(MANIFEST_FILE))) {
      throw new Error(`${file} is a link to a file outside the bundle. Put a copy in its place.`);
    }
    return readFile(join(where, file));
  }
  return { where, read: (file) => read(file).catch(failed) };
}
