import { loaderOn } from "../bundle.js";
import { fromUrl } from "../sources.js";

export * from "../public.js";

/** Load a bundle from a URL, which may be relative to the page or worker, or from its files' bytes. */
export const load = loaderOn({
  // This build has no GPU code, and half the WebAssembly of the default one.
  runtime: () => import("onnxruntime-web/wasm"),
  reader: (address, options) => fromUrl(new URL(address, globalThis.location?.href), options),
});
