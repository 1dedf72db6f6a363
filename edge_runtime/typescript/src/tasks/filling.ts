/** Fill-mask: the likeliest tokens for each mask in a text. */

import { checkCounts, checked, flagged, Predictor } from "../model.js";
import { likeliest } from "../scores.js";
import type { Row } from "../tokenizer/tokenizer.js";
import { cover } from "../windows.js";

export interface Filling {
  token_str: string;
  token: number;
  score: number;
  sequence: string;
  truncated?: true;
}

export class MaskFiller extends Predictor {
  readonly task = "fill-mask";
  /** What to write where a token is wanted, such as `[MASK]`. */
  readonly mask = this.manifest.settings.mask as string;

  /** A row for each mask. In a long text, each gets the window in which it is furthest from the edge. */
  override encode(text: string): Row[] {
    const length = this.manifest.max_length;
    const { ids, windows, covered, lead } = cover(this.tokenizer, checked([text]), length, length >> 2);
    const maskId = this.tokenizer.idOf(this.mask);
    return ids.flatMap((id, at) => {
      if (id !== maskId) return [];
      const margins = covered.map(([from, to]) => Math.min(at - from, to - 1 - at));
      const [best] = likeliest(margins, 1);
      return { ...windows[best], truncated: windows.length > 1, focus: lead + at - covered[best][0] };
    });
  }

  /** A list of fillings, or for a text with several masks one such list for each. */
  async predict(text: string, { topK = 5 }: { topK?: number } = {}): Promise<Filling[] | Filling[][]> {
    checkCounts({ topK });
    const rows = this.encode(text);
    if (!rows.length) throw new RangeError(`The input has no ${this.mask} to fill.`);
    const masks = await Promise.all(rows.map((row) => this.fill(row, topK, rows.length === 1)));
    return masks.length === 1 ? masks[0] : masks;
  }

  private async fill(row: Row, topK: number, alone: boolean): Promise<Filling[]> {
    const scores = await this.output("scores", row);
    return likeliest(scores, topK).map((token) => {
      const filled = row.ids.map((id, at) => (at === row.focus ? token : id));
      const [token_str, sequence] = [this.tokenizer.decode([token], false), this.tokenizer.decode(filled, alone)];
      return flagged({ token_str, token, score: scores[token], sequence }, row.truncated);
    });
  }
}
