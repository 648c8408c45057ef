// Asking the log for leave to act.

import { createHash, randomBytes } from "node:crypto";
import type { Members } from "./answer.js";
import { Unavailable } from "./error.js";
import type { Request } from "./intent.js";
import type { Lookups } from "./provider.js";
import type { Service } from "./service.js";
import { couldName, filled, intentOf } from "./signature.js";
import { isPlainObject, sorted } from "./value.js";

// A claim that waits is sent in turns of this length, so that one given up soon ends.
const turnMs = 5000;
// Another caller may fail an attempt between two signatures, but not again and again.
const signatures = 8;

export class Claim {
  readonly service: Service;
  readonly request: Request;
  readonly #lookups: Lookups;
  readonly #former: Members | undefined;

  /** `former` is the identity that version 0.1 gave this very call, if that was another. */
  constructor(service: Service, lookups: Lookups, request: Request, former?: Members) {
    this.service = service;
    this.request = request;
    this.#lookups = lookups;
    this.#former = former;
  }

  /** It is equal for claims that are the same action. */
  get key(): string {
    return createHash("sha256").update(sorted(this.request.identity)).digest("hex");
  }

  get type(): string {
    return String(this.request.identity.action_type);
  }

  get findable(): boolean {
    return "tagged" in this.request.circumstances && "provider" in ((this.request.identity.payment as Members | undefined) ?? {});
  }

  async ask(signal?: AbortSignal): Promise<Members> {
    const { circumstances, waitMs } = this.request;
    const earlier = this.#former && (await this.service.find(this.#former));
    const identity = (earlier && earlier.state !== "failed" && this.#former) || this.request.identity;
    const refusal = await this.lookFirst(identity);
    if (refusal) return refusal;
    const claim = { ...identity, ...circumstances, secret: randomBytes(16).toString("hex") };
    const lookedAt = new Set<string>();
    for (const giveUp = performance.now() + waitMs; ; ) {
      const left = Math.max(0, giveUp - performance.now());
      const reply = await this.#put(claim, Math.min(left, turnMs));
      if (reply.status === "PROCEED" || reply.status === "SKIP" || signal?.aborted) return reply;
      // The action that stands in the way is the claim's own, or an open one that pauses it.
      const inTheWay = (reply.blocked_by ?? reply.action_ref) as string | undefined;
      if (inTheWay && !lookedAt.has(inTheWay) && lookedAt.add(inTheWay) && (await this.#lookups.ends(inTheWay))) continue;
      if (left <= turnMs || !(reply.status === "PENDING" || reply.code === "awaiting_approval")) return reply;
    }
  }

  /** Sends the claim, signed for attempt 1 if there is a key, and again for what the log says is due. */
  async #put(claim: Members, waitMs: number): Promise<Members> {
    if (!this.service.signs) return this.send(claim, waitMs);
    let said: Members = { ...this.said(claim), attempt: 1 };
    let reply: Members = {};
    for (let n = 0; n < signatures; n++) {
      reply = await this.service.signed(filled(said), (proof) => this.send({ ...claim, ...proof }, waitMs));
      if (reply.code !== "sign_again") return reply;
      const { to_sign: intent, attempt } = reply;
      const due = { ...said, intent, attempt };
      if (sorted(due) === sorted(said) || !isPlainObject(intent) || !Number.isInteger(attempt) || !this.is(claim, intent)) break;
      said = due;
    }
    if (reply.trial) return this.send(claim, waitMs);
    throw new Unavailable("the log does not take the agent's signature on this claim, or asks for one on another");
  }

  protected said(claim: Members): Members {
    return { intent: intentOf(claim), context: filled(claim.context), mandate_id: claim.mandate_id };
  }

  protected is(claim: Members, asked: Members): boolean {
    return couldName(claim, asked);
  }

  /** Returns the answer to a claim that must not be sent. */
  protected lookFirst(identity: Members): Promise<Members | undefined> {
    return this.#lookups.before(identity);
  }

  protected send(claim: Members, waitMs: number): Promise<Members> {
    return this.service.claim(claim, waitMs);
  }
}
