import type { Answer } from "./answer.js";

/** The base of all that the guard throws. */
export class CounterfoilError extends Error {
  override name = "CounterfoilError";
  /** The service's code for an error of its own, such as "stale_finding". */
  declare code?: string;
}

/** The intent, or a setting, cannot be used. The function did not run. */
export class Invalid extends CounterfoilError {
  override name = "Invalid";

  /** A class has one parent, and `NotFound` needs two. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return Object.prototype.isPrototypeOf.call(this.prototype, value as object) || (this === Invalid && value instanceof NotFound);
  }
}

/** The log could not be reached, or would not answer. The function did not run. */
export class Unavailable extends CounterfoilError {
  override name = "Unavailable";
}

/**
 * The log has no such action, claim, mandate or body, or it is another agent's. To ask again will
 * not help, so it is `Invalid`; and `Unavailable` too, which version 0.1 threw for a wrong `reverses`.
 */
export class NotFound extends Unavailable {
  override name = "NotFound";
}

/** The log's answer was not leave to act. */
export class Refusal extends CounterfoilError {
  readonly answer: Answer;

  constructor(answer: Answer, options?: ErrorOptions) {
    super(`${answer.status}: ${answer.reason}`, options);
    this.answer = answer;
  }
}

/** The action is already done, but the log holds no result for a guarded function to return. */
export class Skip extends Refusal {
  override name = "Skip";
}

/** The action was done, but has since been refunded or undone. See `refuseReversed`. */
export class Reversed extends Refusal {
  override name = "Reversed";
}

/** The action is under way. */
export class Pending extends Refusal {
  override name = "Pending";
}

/** The action may have taken effect. The provider's record or a person must say. */
export class Unknown extends Refusal {
  override name = "Unknown";
}

/** The id already names an action with other content. */
export class Conflict extends Refusal {
  override name = "Conflict";
}

/** The action is paused, past a limit, or awaiting approval. */
export class Denied extends Refusal {
  override name = "Denied";
}

export const refusals = { SKIP: Skip, PENDING: Pending, UNKNOWN: Unknown, CONFLICT: Conflict, DENIED: Denied };

/** Throw it when no request of this attempt took effect. A timeout, a reset or a 5xx is not that. */
export class Failed extends Error {
  override name = "Failed";
}

/** Throw it for a failure that the provider stored under the key. Only this gives the retry a new key. */
export class Declined extends Error {
  override name = "Declined";
}
