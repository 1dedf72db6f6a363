import { loaderOn } from "../bundle.js";
import { fromUrl } from "../sources.js";

export * from "../public.js";

/** Load a bundle from a URL or its files' bytes. There is no WebAssembly here, so `runtime` must be given. */
export const load = loaderOn({
  runtime: () => Promise.reject(new TypeError("Pass the module onnxruntime-react-native as `runtime`.")),
  reader: (address, options) => fromUrl(new URL(address), options),
});
