/** A reason not to accept a file, under one of the format's error codes. */
export class Fault extends Error {
  constructor(readonly code: string, message: string, public line?: number) {
    super(message);
  }
}

export function need(holds: unknown, code: string, message: string, line?: number): asserts holds {
  if (!holds) throw new Fault(code, message, line);
}
