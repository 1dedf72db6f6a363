/** Running a bundle's reference inputs, to find a device on which the model misbehaves. */

import type { Manifest, Reference } from "./manifest.js";

export interface SelfTest {
  passed: boolean;
  /** What differed. An INT8 bundle can pass with a few, as CPUs round differently. */
  differences: string[];
}

const FLOAT = { tolerance: 0.01, mayDiffer: 0 };
const QUANTIZED = { tolerance: 0.1, mayDiffer: 0.3 };

export type Replay = (text: Reference["text"]) => Promise<{ ids: number[]; answer: unknown }>;

export async function selfTest({ references, precision }: Manifest, replay: Replay): Promise<SelfTest> {
  const { tolerance, mayDiffer } = precision === "fp32" ? FLOAT : QUANTIZED;
  const [ids, answers]: string[][] = [[], []];
  for (const [index, reference] of references.entries()) {
    const found = await replay(reference.text);
    if (String(found.ids) !== String(reference.ids)) ids.push(`Reference ${index} has other token ids.`);
    else if (!isClose(found.answer, reference.answer, tolerance))
      answers.push(`Reference ${index} has another answer.`);
  }
  return { passed: !ids.length && answers.length <= mayDiffer * references.length, differences: [...ids, ...answers] };
}

function isClose(found: unknown, stored: unknown, tolerance: number): boolean {
  if (found instanceof Float32Array && Array.isArray(stored)) {
    const error = stored.reduce((sum, value, at) => sum + (found[at] - value) ** 2, 0);
    return Math.sqrt(error) <= 2 * tolerance * Math.hypot(...stored);
  }
  if (typeof found === "number" && typeof stored === "number") {
    return Math.abs(found - stored) <= tolerance * Math.max(1, Math.abs(stored));
  }
  if (!(found instanceof Object && stored instanceof Object)) return found === stored;
  if (Array.isArray(stored) && (found as unknown[]).length !== stored.length) return false;
  // Stored offsets count code points, and the text that they point to is compared anyway.
  return Object.entries(stored).every(
    ([key, value]) => key === "start" || key === "end" || isClose(Reflect.get(found, key), value, tolerance),
  );
}
