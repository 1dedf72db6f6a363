/** Normalization that keeps offsets, and follows Rust's tokenizers where the JavaScript library approximates. */

import { type Aligned, matches, type Span } from "./aligned.js";
import { precompiled } from "./charsmap.js";
import { compile, type NormalizerConfig, unsupported } from "./config.js";

export type Normalizer = (text: Aligned) => Aligned;

const CONTROL = /(?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\p{Cs}\ufffd]/gu;
const ODD_SPACE = /(?! )\p{White_Space}/gu;
const CHINESE =
  /[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;
/** A character with all that may combine with it, unless it is ASCII and alone. */
const CLUSTER = /.[\p{M}\u1160-\u11ff\uff9e\uff9f]+|\P{ASCII}/gsu;

const remove = (pattern: RegExp) => (text: Aligned) => text.replace(pattern, "");
// One character at a time, so that a final Σ gives σ.
const lowercase: Normalizer = (text) => text.rewrite(/\p{Changes_When_Lowercased}/gu, (upper) => upper.toLowerCase());

/** Marks that stay at the end of their cluster keep their own offsets. */
function unicode(form: string): Normalizer {
  const staysAtEnd = (x: string) =>
    /\P{Cs}/u.test(x.slice(-1)) && x.normalize(form) === x.slice(0, -1).normalize(form) + x.slice(-1);
  return (aligned) => {
    const changing = matches(aligned.text, CLUSTER).map(([start, end]): Span => {
      while (end - start > 1 && staysAtEnd(aligned.text.slice(start, end))) end--;
      return [start, end];
    });
    return aligned.edit(changing, (cluster) => cluster.normalize(form));
  };
}

function chain(...steps: (Normalizer | false)[]): Normalizer {
  return (text) => steps.reduce((done, step) => (step ? step(done) : done), text);
}

export function normalizerFor(config: NormalizerConfig | null): Normalizer {
  if (config === null) return chain();
  switch (config.type) {
    case "Sequence":
      return chain(...config.normalizers.map(normalizerFor));
    case "BertNormalizer":
      return chain(
        config.clean_text && chain(remove(CONTROL), (text) => text.replace(ODD_SPACE, " ")),
        config.handle_chinese_chars && ((text) => text.rewrite(CHINESE, (character) => ` ${character} `)),
        (config.strip_accents ?? config.lowercase) && chain(unicode("NFD"), remove(/\p{Mn}/gu)),
        config.lowercase && lowercase,
      );
    case "NFC":
    case "NFD":
    case "NFKC":
    case "NFKD":
      return unicode(config.type);
    case "Lowercase":
      return lowercase;
    case "StripAccents":
      return remove(/\p{M}/gu);
    case "Strip":
      return chain(
        config.strip_left && remove(/^\p{White_Space}+/gu),
        config.strip_right && remove(/\p{White_Space}+$/gu),
      );
    case "Replace": {
      const pattern = compile(config.pattern);
      return (text) => text.replace(pattern, config.content);
    }
    case "Prepend":
      return (text) => text.prepend(config.prepend);
    case "Precompiled":
      return precompiled(config.precompiled_charsmap);
    default:
      return unsupported(config);
  }
}
