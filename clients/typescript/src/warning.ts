/** Says that a call works, but could act twice or be skipped. */
export function warn(message: string): void {
  process.emitWarning(message, "CounterfoilWarning");
}

/** Gives each kind of warning once. */
export class Warnings {
  readonly #given = new Set<string>();

  once(kind: string, message: string): void {
    if (!this.#given.has(kind)) warn(message);
    this.#given.add(kind);
  }
}
