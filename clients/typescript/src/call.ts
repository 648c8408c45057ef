// One guarded call: claim, run, settle.

import { AsyncLocalStorage } from "node:async_hooks";
import { type Answer, isReversed, type Members, readAnswer } from "./answer.js";
import { type Attempt, Authorization } from "./attempt.js";
import type { Claim } from "./claim.js";
import { Failed, Invalid, refusals, Reversed, Unknown } from "./error.js";
import { describe, interrupts, type Marks, now, spend, statusOf, steers } from "./failure.js";
import { resultMembers } from "./result.js";
import { Sends } from "./sends.js";
import { warn, type Warnings } from "./warning.js";

/** How a function's errors and results are read. */
export interface Handling<T> extends Marks {
  /** Turns the result into JSON's types. */
  encode?: (result: T) => unknown;
  /** Turns a replayed result back. */
  decode?: (stored: never) => T;
  /** Makes the replay of an action that has been refunded or undone since throw `Reversed`, where it would only warn. */
  refuseReversed?: boolean;
}

/** Handling, and what belongs to one call. */
export interface Settings<T> extends Handling<T> {
  signal?: AbortSignal;
  warnings: Warnings;
}

/** How a function ended. It is an object because `throw undefined` is legal. */
type Ending<T> = { value: T } | { error: unknown };

/** The calls that identical calls are waiting for. Each gives its failure, if it ends in one. */
export type Flights = Map<string, Promise<{ error: unknown } | undefined>>;

const interrupted =
  "interrupt() was called inside a guarded function, which will run again from its top on resume: whatever it " +
  "did before the interrupt is done twice. Interrupt first, and then call the guarded function";

/** The keys of the calls whose functions the calling code runs inside. */
const enclosing = new AsyncLocalStorage<string[]>();

export class Call<T> {
  protected readonly claim: Claim;
  readonly #handling: Settings<T>;
  readonly #signal: AbortSignal | undefined;
  #endFlight: (failure?: { error: unknown }) => void = () => {};

  constructor(claim: Claim, settings: Settings<T>) {
    this.claim = claim;
    this.#handling = settings;
    this.#signal = settings.signal;
  }

  async do(flights: Flights, fn: (attempt: Attempt) => T | PromiseLike<T>): Promise<Answer<T>> {
    this.#signal?.throwIfAborted();
    const key = this.claim.key;
    const within = enclosing.getStore() ?? [];
    // A call inside its own action's function would wait for itself, so it asks the log at once.
    if (!within.includes(key)) await this.#join(flights, key);
    try {
      const claimed = this.claim.ask(this.#signal);
      const reply = await unlessAborted(claimed, this.#signal, () => void this.#release(claimed));
      if (reply.status !== "PROCEED") return this.#replay(readAnswer(reply));
      if (reply.trial) this.#endFlight(); // identical calls need not wait for this one, nor share its failure
      if (reply.would) warn(`action ${String(reply.action_ref)}: ${String(reply.reason)}`);
      return await this.#attempt(reply, (attempt) => enclosing.run([...within, key], fn, attempt));
    } finally {
      this.#endFlight();
    }
  }

  /** Waits for its turn. The log has the answer to all but a failure, which would run again. */
  async #join(flights: Flights, key: string): Promise<void> {
    for (let first = flights.get(key); first; first = flights.get(key)) {
      const failure = await unlessAborted(first, this.#signal);
      if (failure) {
        spend(failure.error);
        throw failure.error;
      }
    }
    const mine = new Promise<{ error: unknown } | undefined>((resolve) => {
      this.#endFlight = (failure): void => {
        if (flights.get(key) === mine) flights.delete(key);
        resolve(failure);
      };
    });
    flights.set(key, mine);
  }

  /** An authorization that arrives after the caller has left must not strand its action. */
  async #release(claimed: Promise<Members>): Promise<void> {
    const reply = await claimed.catch((): Members => ({}));
    if (reply.status !== "PROCEED") return;
    await this.record(String(reply.claim), { status: "failed", reason: "not started: the caller gave up" }, {});
  }

  #replay(answer: Answer): Answer<T> {
    if (answer.status !== "SKIP") throw new refusals[answer.status as keyof typeof refusals](answer);
    const { decode, refuseReversed } = this.#handling;
    if (isReversed(answer)) {
      if (refuseReversed) throw new Reversed(answer);
      warn(`action ${answer.actionRef}: ${answer.reason}`);
    }
    return (decode && answer.hasResult ? { ...answer, result: decode(answer.result as never) } : answer) as Answer<T>;
  }

  async #attempt(reply: Members, fn: (attempt: Attempt) => T | PromiseLike<T>): Promise<Answer<T>> {
    const payment = this.claim.request.identity.payment as { currency: string } | undefined;
    const sends = new Sends(this.claim.service, reply, this.claim.findable, payment?.currency);
    const authorization = new Authorization(reply, this.claim.request.leaseMs, this.#signal, sends);
    // Past the lease the waiters need wait no more: the log will say unknown.
    authorization.onExpiry(() => this.#endFlight());
    const began = now();
    let ending: Ending<T>, outcome: Members;
    try {
      const { aborted, reason } = authorization.attempt.signal as { aborted: boolean; reason: unknown };
      if (aborted) throw new Failed(`not started: ${describe(reason)}`, { cause: reason });
      ending = { value: eager(await authorization.run(fn)) };
      if (!this.#handling.encode) refuseHttpError(ending.value);
      outcome = { status: "succeeded", ...this.#encode(ending.value, sends) };
    } catch (error) {
      ending = { error };
      outcome = { status: statusOf(error, this.#handling, began, authorization), reason: describe(error) };
      spend(error);
    }
    authorization.close();
    outcome = sends.judge(outcome, ending);
    const action = await this.record(authorization.claim, outcome, authorization.details);
    return this.#conclude(reply, ending, outcome, action);
  }

  #encode(value: T, sends: Sends): Members {
    const { encode, decode, warnings } = this.#handling;
    const onInstance = (name: string): void => {
      if (!decode) warnings.once("type", `a replay will give the content of a ${name}, but not its class; pass decode`);
    };
    try {
      return resultMembers(encode ? encode(value) : value, { standIn: (item) => sends.standIn(item), onInstance });
    } catch (error) {
      const reason = `the result was not kept: ${describe(error)}`;
      warn(`an action succeeded, but ${reason}`);
      return { reason };
    }
  }

  /** Returns the action as it then stands, or nothing if the outcome was not recorded. */
  protected async record(claim: string, outcome: Members, details: Members): Promise<Members> {
    const { provider_id = outcome.provider_id, ...confirmed } = { ...(outcome.confirmed as Members), ...details };
    // If the details are at fault the status may still stand, so each try says less.
    let last: unknown;
    for (const members of [{ ...outcome, provider_id, confirmed }, outcome, { status: outcome.status }]) {
      try {
        return await this.claim.service.settle(claim, last ? { ...members, reason: describe(last) } : members);
      } catch (error) {
        last = error;
        if (!(error instanceof Invalid)) break;
        warn(`an outcome's details were not recorded: ${describe(error)}`);
      }
    }
    warn(`the outcome of claim ${claim} was not recorded: ${describe(last)}`);
    return {};
  }

  #conclude(reply: Members, ending: Ending<T>, outcome: Members, action: Members): Answer<T> {
    const { state, provider_id, confirmed, updated: settled } = action;
    if ("error" in ending) {
      const passes = steers(ending.error) || this.#signal?.aborted;
      if (state === "failed" && interrupts(ending.error)) this.#handling.warnings.once("interrupt", interrupted);
      if (state === "failed" && !passes) this.#endFlight(ending);
      // If others have seen it succeed, the retry is a replay.
      if (passes || state === "failed" || (state === "succeeded" && outcome.status === "unknown")) throw ending.error;
    } else if (state === "succeeded") {
      return readAnswer({ ...reply, provider_id, confirmed, settled, result: ending.value }) as Answer<T>;
    }
    const reason =
      state === "disputed"
        ? "the records of this action disagree; do not send it again, and ask a person"
        : "the action may have taken effect; do not send it again, but wait or ask a person";
    const unknown = { ...reply, status: "UNKNOWN", code: "unresolved", reason };
    if ("error" in ending) throw new Unknown(readAnswer(unknown), { cause: ending.error });
    throw new Unknown(readAnswer({ ...unknown, result: ending.value }));
  }
}

export function isGenerator(value: unknown): boolean {
  return /Generator/.test(Object.prototype.toString.call(value));
}

function eager<T>(value: T): T {
  if (isGenerator(value)) throw new TypeError("the function returned a generator, whose work would escape the guard");
  return value;
}

/** `fetch` resolves on any status, so a function may return an error. That is still no success. */
function refuseHttpError(value: unknown): void {
  if (value instanceof Response && !value.ok) throw new Error(`the function returned an HTTP ${value.status}`, { cause: value });
}

/** Stops waiting on an abort, but leaves the work to finish. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined, onAbort?: () => void): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      onAbort?.();
      reject(signal.reason);
    };
    if (signal.aborted) return abort();
    signal.addEventListener("abort", abort, { once: true });
    const finish = <V>(settle: (value: V) => void) => (value: V): void => {
      signal.removeEventListener("abort", abort);
      settle(value);
    };
    work.then(finish(resolve), finish(reject));
  });
}
