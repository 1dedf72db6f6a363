/** Text that remembers where each of its characters came from, through every rewrite. */

/** A start and an end, as `String.slice` takes them. */
export type Span = [number, number];

export class Aligned {
  /** `originOf` takes the index of a UTF-16 unit of `text`. Most text is never rewritten, so most needs no table. */
  private constructor(
    readonly text: string,
    private readonly originOf: (unit: number) => Span,
  ) {}

  static of(text: string): Aligned {
    return new Aligned(text, (unit) => {
      const start = unit - unitsAt(text, unit - 1) + 1;
      return [start, start + unitsAt(text, start)];
    });
  }

  origin(start: number, end: number): Span {
    const last = this.text.length - 1;
    return [this.originOf(Math.min(start, last))[0], this.originOf(Math.min(end - 1, last))[1]];
  }

  slice(start: number, end?: number): Aligned {
    return new Aligned(this.text.slice(start, end), (unit) => this.originOf(start + unit));
  }

  prepend(prefix: string): Aligned {
    if (!this.text) return this;
    return new Aligned(prefix + this.text, (unit) => this.originOf(Math.max(unit - prefix.length, 0)));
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
    const sources: number[] = [];
    let [text, done] = ["", 0];
    const keepUntil = (end: number) => {
      text += this.text.slice(done, end);
      while (done < end) sources.push(done++);
    };
    for (const [start, end] of spans) {
      keepUntil(start);
      let source = fromLast ? end - 1 : start;
      for (const character of change(this.text.slice(start, end))) {
        text += character;
        while (sources.length < text.length) sources.push(source);
        source = Math.min(source + unitsAt(this.text, source), end - 1);
      }
      done = end;
    }
    keepUntil(this.text.length);
    return new Aligned(text, (unit) => this.originOf(sources[unit]));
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
