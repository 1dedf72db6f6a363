/** Text that remembers where each of its characters came from, through every rewrite. */

/** A start and an end, as `String.slice` takes them. */
export type Span = [number, number];

export class Aligned {
  /** `origins` has an entry for each UTF-16 unit of `text`. */
  constructor(
    readonly text: string,
    private readonly origins: Span[],
  ) {}

  static of(text: string): Aligned {
    const origins: Span[] = [];
    for (const character of text) {
      const origin: Span = [origins.length, origins.length + character.length];
      while (origins.length < origin[1]) origins.push(origin);
    }
    return new Aligned(text, origins);
  }

  origin(start: number, end: number): Span {
    const last = this.origins.length - 1;
    return [this.origins[Math.min(start, last)][0], this.origins[Math.min(end - 1, last)][1]];
  }

  slice(start: number, end?: number): Aligned {
    return new Aligned(this.text.slice(start, end), this.origins.slice(start, end));
  }

  prepend(prefix: string): Aligned {
    if (!this.text) return this;
    return new Aligned(prefix + this.text, Array<Span>(prefix.length).fill(this.origins[0]).concat(this.origins));
  }

  /** The nth new character comes from the match's nth, or from its last. */
  rewrite(pattern: RegExp, change: (match: string) => string): Aligned {
    return this.edit(matches(this.text, pattern), change);
  }

  /** All of the content comes from the match's last character. */
  replace(pattern: RegExp, content: string): Aligned {
    return this.edit(matches(this.text, pattern), () => content, true);
  }

  edit(spans: Span[], change: (old: string) => string, fromLast = false): Aligned {
    if (!spans.length) return this;
    const origins: Span[] = [];
    let [text, done] = ["", 0];
    const keepUntil = (end: number) => {
      text += this.text.slice(done, end);
      while (done < end) origins.push(this.origins[done++]);
    };
    for (const [start, end] of spans) {
      keepUntil(start);
      let source = fromLast ? end - 1 : start;
      for (const character of change(this.text.slice(start, end))) {
        text += character;
        while (origins.length < text.length) origins.push(this.origins[source]);
        source = Math.min(source + unitsAt(this.text, source), end - 1);
      }
      done = end;
    }
    keepUntil(this.text.length);
    return new Aligned(text, origins);
  }
}

/** Where a global pattern matches something. Unlike `matchAll`, this does not copy the pattern for each call. */
export function matches(text: string, pattern: RegExp): Span[] {
  const spans: Span[] = [];
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (match[0]) spans.push([match.index, pattern.lastIndex]);
    else pattern.lastIndex += unitsAt(text, match.index);
  }
  return spans;
}

function unitsAt(text: string, index: number): number {
  return (text.codePointAt(index) ?? 0) > 0xffff ? 2 : 1;
}
