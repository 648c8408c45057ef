// What an error says about whether the action took effect.

import type { Authorization } from "./attempt.js";
import { CounterfoilError, Declined, Failed } from "./error.js";

/** Which errors are definite. A test that throws counts as false. */
export interface Marks {
  /** True for an error after which no request of this attempt took effect. */
  failed?: (error: unknown) => boolean;
  /** True for a failure that the provider stored under the key. */
  declined?: (error: unknown) => boolean;
}

// What was definite for an action inside another says nothing of what the outer one
// did before it. So each error that ends an attempt is stamped with the count of
// those so far, and an attempt trusts no error stamped after it began.
const spent = new WeakMap<object, number>();
let ended = 0;

export function now(): number {
  return ended;
}

export function spend(error: unknown): void {
  spent.set(Object(error) as object, ++ended);
}

/** Only a mark makes a failure definite. The error's causes are not searched for one. */
export function statusOf(error: unknown, marks: Marks, began: number, authorization: Authorization): string {
  if (interrupts(error)) return authorization.keyRead || Object.keys(authorization.details).length > 0 ? "unknown" : "failed";
  if (steers(error) || error instanceof CounterfoilError || (spent.get(Object(error) as object) ?? 0) > began) return "unknown";
  if (error instanceof Declined) return "declined";
  if (error instanceof Failed) return "failed";
  if (authorization.attempt.signal.aborted) return "unknown";
  if (matches(error, marks.declined)) return "declined";
  return matches(error, marks.failed) ? "failed" : "unknown";
}

/** Tells LangGraph's interrupts and jumps, which must reach the graph as they are. */
export function steers(error: unknown): error is Error {
  return error instanceof Error && "is_bubble_up" in error && error.is_bubble_up === true;
}

export function interrupts(error: unknown): boolean {
  return steers(error) && /^(Graph|Node)Interrupt$/.test(error.name);
}

export function describe(error: unknown): string {
  try {
    return String(error).slice(0, 1000).replace(/\p{Surrogate}/gu, "?");
  } catch {
    return "an error with no text";
  }
}

function matches(error: unknown, test: Marks["failed"]): boolean {
  try {
    // Strictly, since an async test's promise would otherwise pass every error.
    return test?.(error) === true;
  } catch {
    return false;
  }
}
