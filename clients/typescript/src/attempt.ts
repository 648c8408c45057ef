import { AsyncLocalStorage } from "node:async_hooks";
import { type Members, snakeCased, type Status } from "./answer.js";
import { CounterfoilError, Unavailable } from "./error.js";
import type { Sends } from "./sends.js";

/** What the provider reported. Amounts are in minor units. */
export interface Confirmation {
  providerId?: string;
  amount?: number | bigint | string;
  currency?: string;
  fee?: number | bigint | string;
  payee?: string;
  paymentHash?: string;
}

/** Leave to act, once, until the lease ends. */
export interface Attempt {
  readonly actionRef: string;
  readonly number: number;
  /** For the provider, who can then catch a duplicate too. */
  readonly idempotencyKey: string;
  /** The key before any decline. With `actionRef`, it tags the payment in the provider's metadata. */
  readonly firstKey: string;
  /** What to pay, in minor units: the intent's amount, unless a mandate has clamped it. */
  readonly amount: string | undefined;
  /** From a trial log: what a real log would have answered, if not "PROCEED". */
  readonly would?: Status;
  /** Aborts when the lease ends, or the caller's signal does. Send nothing after that. */
  readonly signal: AbortSignal;
  /** Adds what the provider reported to the outcome. It never throws, since the money has moved. */
  confirm(confirmation: Confirmation): void;
}

const running = new AsyncLocalStorage<Authorization>();

/** Returns the attempt that the calling code runs under. */
export function current(): Attempt {
  return currentAuthorization().attempt;
}

export function currentAuthorization(): Authorization {
  const authorization = running.getStore();
  if (!authorization) throw new CounterfoilError("current() works only inside a guarded function");
  return authorization;
}

// setTimeout takes a longer delay for none at all.
const longestTimer = 2 ** 31 - 1;

const isText = (value: unknown): value is string => typeof value === "string";

/** An attempt, and what the function has done with it. */
export class Authorization {
  readonly claim: string;
  readonly attempt: Attempt;
  readonly details: Record<string, string> = {};
  readonly sends: Sends;
  keyRead = false;
  readonly #lease = new AbortController();
  readonly #timer: NodeJS.Timeout;

  constructor(reply: Members, leaseMs: number, signal: AbortSignal | undefined, sends: Sends) {
    const { claim, action_ref: actionRef, idempotency_key: key, first_key: firstKey } = reply;
    const left = Math.min(leaseMs, Date.parse(String(reply.expires)) - Date.now(), longestTimer);
    if (!isText(claim) || !isText(actionRef) || !isText(key) || !isText(firstKey) || Number.isNaN(left)) {
      throw new Unavailable("the reply to a claim is not an authorization");
    }
    const expire = (): void => this.#lease.abort(new DOMException("the lease is over by this machine's clock", "TimeoutError"));
    this.#timer = setTimeout(expire, Math.max(left, 0)).unref();
    if (left <= 0) expire();
    const read = (either: string): string => ((this.keyRead = true), either);
    this.claim = claim;
    this.sends = sends;
    this.attempt = {
      actionRef,
      number: Number(reply.attempt),
      amount: reply.amount as string | undefined,
      would: reply.would as Status | undefined,
      signal: signal ? AbortSignal.any([signal, this.#lease.signal]) : this.#lease.signal,
      get idempotencyKey(): string {
        return read(key);
      },
      get firstKey(): string {
        return read(firstKey);
      },
      confirm: (confirmation: Confirmation): void => {
        for (const [name, value] of Object.entries(snakeCased({ ...confirmation }))) {
          if (value !== null) this.details[name] = String(value);
        }
      },
    };
  }

  run<T>(fn: (attempt: Attempt) => T): T {
    return running.run(this, fn, this.attempt);
  }

  /** Calls back when the lease ends, unless `close` comes first. */
  onExpiry(callback: () => void): void {
    this.#lease.signal.addEventListener("abort", callback);
  }

  close(): void {
    clearTimeout(this.#timer);
  }
}
