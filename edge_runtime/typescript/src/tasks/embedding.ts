/** Embeddings: a vector for a text. Pooling and normalisation are in the graph. */

import { checked, Predictor } from "../model.js";
import type { Row } from "../tokenizer/tokenizer.js";

export interface EmbedOptions {
  /** Goes before the text. */
  prompt?: string;
  /** One of the model's own prompts, such as "query". */
  promptName?: string;
}

type Settings = { prompts: Record<string, string>; default_prompt_name: string | null };

export class Embedder extends Predictor {
  readonly task = "embeddings";

  async predict(text: string, options: EmbedOptions = {}): Promise<Float32Array> {
    return this.output("embedding", this.prompted(text, options));
  }

  /** Whether the text is longer than the model reads, so that its vector stands for its start alone. */
  isTruncated(text: string, options: EmbedOptions = {}): boolean {
    return this.prompted(text, options).truncated ?? false;
  }

  private prompted(text: string, { prompt, promptName }: EmbedOptions): Row {
    const { prompts, default_prompt_name } = this.manifest.settings as Settings;
    const [name, names] = [promptName || default_prompt_name, Object.keys(prompts)];
    if (prompt === undefined && name && !names.includes(name)) {
      throw new RangeError(`The model has no prompt called '${name}'. It has: ${names.join(", ") || "none"}.`);
    }
    return this.encode((prompt ?? (name ? prompts[name] : "")) + checked([text])[0])[0];
  }
}
