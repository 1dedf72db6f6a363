/** Token classification: the entities in a text, as whole words that are each tagged by their first token. */

import { checked, Predictor } from "../model.js";
import { argmax } from "../scores.js";
import type { Row } from "../tokenizer/tokenizer.js";
import { cover, type Document, wordsOf } from "../windows.js";

/** `text.slice(start, end)` is `word`. */
export interface Entity {
  entity_group: string;
  word: string;
  start: number;
  end: number;
  score: number;
}

const OUTSIDE = "O";

export class Tagger extends Predictor {
  readonly task = "token-classification";

  override encode(text: string): Row[] {
    return this.document(text).windows;
  }

  async predict(text: string): Promise<Entity[]> {
    const document = this.document(text);
    const scores = await this.tokenScores(document);
    // Only WordPiece marks where a word goes on. With other tokenizers, transformers takes it to a space.
    const words = wordsOf(document, !this.tokenizer.continuation).map((word) => {
      const best = argmax(scores[word.firstToken]);
      return { ...word, tag: this.manifest.labels[best], score: scores[word.firstToken][best] };
    });
    return group(words).map(({ kind, members }) => {
      const [start, end] = [members[0].start, members[members.length - 1].end];
      const score = members.reduce((sum, member) => sum + member.score, 0) / members.length;
      return { entity_group: kind, word: text.slice(start, end), start, end, score };
    });
  }

  private document(text: string): Document {
    return cover(this.tokenizer, checked([text]), this.manifest.max_length, this.manifest.max_length >> 2);
  }

  /** Where two windows overlap, each token takes the one in which it is further from the edge. */
  private async tokenScores({ windows, covered, lead }: Document): Promise<Float32Array[]> {
    const width = this.manifest.labels.length;
    const scores: Float32Array[] = [];
    for (const [index, [from, to]] of covered.entries()) {
      const output = await this.output("scores", windows[index]);
      const until = index + 1 < covered.length ? (to + covered[index + 1][0]) >> 1 : to;
      while (scores.length < until) {
        const at = (lead + scores.length - from) * width;
        scores.push(output.subarray(at, at + width));
      }
    }
    return scores;
  }
}

/** IOB1, IOB2 and BIOES all read rightly. */
function group<Word extends { tag: string }>(words: Word[]): { kind: string; members: Word[] }[] {
  const entities: { kind: string; members: Word[] }[] = [];
  let openKind: string | undefined;
  for (const word of words) {
    const [place, kind] = /^[BIESLU]-/.test(word.tag) ? [word.tag[0], word.tag.slice(2)] : ["I", word.tag];
    if (kind === openKind && "IEL".includes(place)) entities[entities.length - 1].members.push(word);
    else if (word.tag !== OUTSIDE) entities.push({ kind, members: [word] });
    openKind = word.tag !== OUTSIDE && "BI".includes(place) ? kind : undefined;
  }
  return entities;
}
