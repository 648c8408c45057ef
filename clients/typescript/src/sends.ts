// The requests that an attempt made through an adapter, such as counterfoil/stripe, and what they prove.

import type { Members } from "./answer.js";
import { CounterfoilError, Declined, Failed } from "./error.js";
import { describe } from "./failure.js";
import { route, type Service } from "./service.js";

export class Sends {
  /** Whether the intent is tagged and names its provider. */
  readonly findable: boolean;
  /** The requests that may have taken effect. */
  count = 0;
  readonly #service: Service;
  readonly #leave: Members;
  readonly #currency: string | undefined;
  #sorted: Members = {};
  #refusal: unknown;
  #kept: { created: object; stored: unknown } | undefined;

  constructor(service: Service, leave: Members, findable: boolean, currency?: string) {
    this.#service = service;
    this.#leave = leave;
    this.#currency = currency;
    this.findable = findable;
  }

  get status(): unknown {
    return this.#sorted.status;
  }

  /** Returns the authorized amount in the provider's units, if there is one. A request for other money fails. */
  async priced(rail: string, asked: { amount?: number; currency?: string }): Promise<string | undefined> {
    const [amount, currency] = [this.#leave.amount, this.#currency];
    if (!amount || !currency) return undefined;
    const found = await this.#service.post(route(["rails", rail, "amount"]), { amount, currency }).catch((cause: unknown) => {
      throw new Failed(`nothing was sent to ${rail}: ${describe(cause)}`, { cause });
    });
    const due = String(found.amount);
    const [given, unit] = [String(asked.amount ?? due), asked.currency ?? currency];
    if (given !== due || unit.toUpperCase() !== currency.toUpperCase()) {
      throw new Failed(`nothing was sent to ${rail}: the request is for ${given} ${unit}, but what is authorized is ${due} ${currency} in its units`);
    }
    return due;
  }

  begin(): void {
    if (this.status === "failed") this.count = 0;
    this.#sorted = { status: "unknown" };
    this.#refusal = undefined;
  }

  async refused(rail: string, reply: Members, error: unknown): Promise<void> {
    await this.#sort(rail, reply);
    this.#refusal = error;
  }

  /** Throws unless the reply shows the work finished. */
  async answered(rail: string, reply: Members, created: object): Promise<void> {
    const stored = await this.#sort(rail, reply);
    if (this.status === "succeeded") {
      this.#kept = { created, stored };
      return;
    }
    const kind = this.status === "declined" ? Declined : this.status === "failed" ? Failed : CounterfoilError;
    throw (this.#refusal = new kind((this.#sorted.reason as string | undefined) ?? `${rail} has not finished it`));
  }

  /** Gives the provider's object without its secrets, for the log to keep. */
  standIn(value: unknown): unknown {
    return value === this.#kept?.created ? this.#kept?.stored : undefined;
  }

  /** Returns the outcome to record. Where the function and the provider disagree, it is unknown. */
  judge(outcome: Members, ending: object): Members {
    if (!this.status) return outcome;
    if (this.#refusal && "error" in ending && ending.error === this.#refusal) return { ...outcome, ...this.#sorted };
    const definite = (status: unknown): boolean => status === "failed" || status === "declined";
    if (this.status === outcome.status || (definite(this.status) && definite(outcome.status))) {
      return { ...this.#sorted, ...outcome, status: this.status };
    }
    const ended = outcome.reason ?? "the function returned as if it had worked; let the provider's error through";
    return { ...this.#sorted, status: "unknown", reason: `the provider's answer was ${String(this.status)}, but: ${String(ended)}` };
  }

  async #sort(rail: string, reply: Members): Promise<unknown> {
    const { status = "unknown", code, reason, provider_id, confirmed, result } = await this.#service
      .post(route(["rails", rail, "sort"]), { ...reply, sends: this.count, attempt: this.#leave.attempt })
      .catch((error: unknown): Members => ({ reason: `the reply of ${rail} was not sorted: ${describe(error)}` }));
    this.#sorted = Object.fromEntries(Object.entries({ status, code, reason, provider_id, confirmed }).filter(([, value]) => value));
    return result;
  }
}
