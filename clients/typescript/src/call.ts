// One guarded call: claim, run, settle.

import { AsyncLocalStorage } from "node:async_hooks";
import { createHash, randomBytes } from "node:crypto";
import { type Answer, type Members, readAnswer } from "./answer.js";
import { type Attempt, Authorization } from "./attempt.js";
import { Failed, Invalid, refusals, Unknown } from "./error.js";
import { describe, type Marks, now, spend, statusOf, steers } from "./failure.js";
import { type Intent, type Request, request } from "./intent.js";
import type { Service } from "./service.js";
import { maxBody, plain, sorted } from "./value.js";

/** How a function's errors and results are read. */
export interface Handling<T> extends Marks {
  /** Turns the result into JSON's types. */
  encode?: (result: T) => unknown;
  /** Turns a replayed result back. */
  decode?: (stored: never) => T;
}

/** How a function ended. It is an object because `throw undefined` is legal. */
type Ending<T> = { value: T } | { error: unknown };

/** The calls that identical calls are waiting for. Each gives its failure, if it ends in one. */
export type Flights = Map<string, Promise<{ error: unknown } | undefined>>;

// A claim that waits is sent in turns of this length, so that one given up soon ends.
const turnMs = 5000;

/** The keys of the calls whose functions the calling code runs inside. */
const enclosing = new AsyncLocalStorage<string[]>();

export class Call<T> {
  readonly #service: Service;
  readonly #request: Request;
  readonly #handling: Handling<T>;
  readonly #signal: AbortSignal | undefined;
  #endFlight: (failure?: { error: unknown }) => void = () => {};

  constructor(service: Service, intent: Intent, handling: Handling<T>, signal: AbortSignal | undefined) {
    this.#service = service;
    this.#request = request(intent);
    this.#handling = handling;
    this.#signal = signal;
  }

  async do(flights: Flights, fn: (attempt: Attempt) => T | PromiseLike<T>): Promise<Answer<T>> {
    this.#signal?.throwIfAborted();
    const key = sha256(sorted(this.#request.identity));
    const within = enclosing.getStore() ?? [];
    // A call inside its own action's function would wait for itself, so it asks the log at once.
    if (!within.includes(key)) await this.#join(flights, key);
    try {
      const claimed = this.#claim();
      const reply = await unlessAborted(claimed, this.#signal, () => void this.#release(claimed));
      if (reply.status !== "PROCEED") return this.#replay(readAnswer(reply));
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

  async #claim(): Promise<Members> {
    const { identity, circumstances, waitMs } = this.#request;
    const claim = { ...identity, ...circumstances, secret: randomBytes(16).toString("hex") };
    for (const giveUp = performance.now() + waitMs; ; ) {
      const left = Math.max(0, giveUp - performance.now());
      const reply = await this.#service.claim(claim, Math.min(left, turnMs));
      const waits = reply.status === "PENDING" || reply.code === "awaiting_approval";
      if (!waits || left <= turnMs || this.#signal?.aborted) return reply;
    }
  }

  /** An authorization that arrives after the caller has left must not strand its action. */
  async #release(claimed: Promise<Members>): Promise<void> {
    const reply = await claimed.catch((): Members => ({}));
    if (reply.status !== "PROCEED") return;
    await this.#record(String(reply.claim), { status: "failed", reason: "not started: the caller gave up" }, {});
  }

  #replay(answer: Answer): Answer<T> {
    if (answer.status !== "SKIP") throw new refusals[answer.status as keyof typeof refusals](answer);
    const { decode } = this.#handling;
    return (decode && answer.hasResult ? { ...answer, result: decode(answer.result as never) } : answer) as Answer<T>;
  }

  async #attempt(reply: Members, fn: (attempt: Attempt) => T | PromiseLike<T>): Promise<Answer<T>> {
    const authorization = new Authorization(reply, this.#request.leaseMs, this.#signal);
    // Past the lease the waiters need wait no more: the log will say unknown.
    authorization.onExpiry(() => this.#endFlight());
    const began = now();
    let ending: Ending<T>, outcome: Members;
    try {
      const { aborted, reason } = authorization.attempt.signal as { aborted: boolean; reason: unknown };
      if (aborted) throw new Failed(`not started: ${describe(reason)}`, { cause: reason });
      ending = { value: eager(await authorization.run(fn)) };
      outcome = { status: "succeeded", ...this.#encode(ending.value) };
    } catch (error) {
      ending = { error };
      outcome = { status: statusOf(error, this.#handling, began, authorization), reason: describe(error) };
      spend(error);
    }
    authorization.close();
    const action = await this.#record(authorization.claim, outcome, authorization.details);
    return this.#conclude(reply, ending, outcome, action);
  }

  #encode(value: T): Members {
    try {
      const result = plain((this.#handling.encode ? this.#handling.encode(value) : value) ?? null, "result", true);
      const data = Buffer.from(JSON.stringify(result));
      return data.length > maxBody ? { result_digest: sha256(data) } : { result_base64: data.toString("base64") };
    } catch (error) {
      const reason = `the result was not kept: ${describe(error)}`;
      warn(`an action succeeded, but ${reason}`);
      return { reason };
    }
  }

  /** Returns the action as it then stands, or nothing if the outcome was not recorded. */
  async #record(claim: string, outcome: Members, details: Members): Promise<Members> {
    const { provider_id, ...confirmed } = details;
    // If the details are at fault the status may still stand, so each try says less.
    let last: unknown;
    for (const members of [{ ...outcome, provider_id, confirmed }, outcome, { status: outcome.status }]) {
      try {
        return await this.#service.settle(claim, last ? { ...members, reason: describe(last) } : members);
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

function sha256(data: string | Buffer): string {
  return createHash("sha256").update(data).digest("hex");
}

function warn(message: string): void {
  process.emitWarning(message, "CounterfoilWarning");
}
