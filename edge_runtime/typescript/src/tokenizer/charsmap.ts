/** SentencePiece's normalization: a double-array trie over UTF-8, whose leaves point into a list of replacements. */

import { type Aligned, matches, type Span } from "./aligned.js";

const GRAPHEME = /\r\n|[^\p{Cc}\p{Cf}\p{Zl}\p{Zp}][\p{Gr_Ext}\p{Mc}\p{EMod}\u0e33\u0eb3\u200d]*|./gsu;
const CHARACTER = /./gsu;
/** As in Rust's tokenizers, a longer grapheme is looked up one character at a time. */
const LONGEST_KEY = 5;

export function precompiled(base64: string): (text: Aligned) => Aligned {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const trieBytes = new DataView(bytes.buffer).getUint32(0, true);
  const trie = new Uint32Array(bytes.buffer, 4, trieBytes / 4);
  const replacements = bytes.subarray(4 + trieBytes);
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
  const offset = (unit: number) => (unit >>> 10) << ((unit & 0x200) >>> 6);

  function lookUp(text: string): string | undefined {
    const key = encoder.encode(text);
    if (key.length > LONGEST_KEY) return undefined;
    let node = offset(trie[0]);
    for (const byte of key) {
      node ^= byte;
      const unit = trie[node];
      if (byte === 0 || (unit & 0x800000ff) !== byte) return undefined;
      node ^= offset(unit);
      if (unit & 0x100) {
        const start = trie[node] & 0x7fffffff;
        return decoder.decode(replacements.subarray(start, replacements.indexOf(0, start)));
      }
    }
    return undefined;
  }

  const ascii = Array.from({ length: 128 }, (_, code) => lookUp(String.fromCharCode(code)));
  const replacement = (key: string) => (key.length === 1 && key < "\x80" ? ascii[key.charCodeAt(0)] : lookUp(key));

  return (aligned) => {
    const isKey = (span: Span) => replacement(aligned.text.slice(...span)) !== undefined;
    const keys = matches(aligned.text, GRAPHEME).flatMap(([start, end]): Span[] => {
      if (isKey([start, end])) return [[start, end]];
      const characters = end - start > 1 ? matches(aligned.text.slice(start, end), CHARACTER) : [];
      return characters.map(([from, to]): Span => [start + from, start + to]).filter(isKey);
    });
    return aligned.edit(keys, (key) => replacement(key) ?? key);
  };
}
