// Asking the log for leave to act.

import { createHash, randomBytes } from "node:crypto";
import type { Members } from "./answer.js";
import type { Request } from "./intent.js";
import type { Lookups } from "./provider.js";
import type { Service } from "./service.js";
import { sorted } from "./value.js";

// A claim that waits is sent in turns of this length, so that one given up soon ends.
const turnMs = 5000;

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
      const reply = await this.send(claim, Math.min(left, turnMs));
      if (reply.status === "PROCEED" || reply.status === "SKIP" || signal?.aborted) return reply;
      // The action that stands in the way is the claim's own, or an open one that pauses it.
      const inTheWay = (reply.blocked_by ?? reply.action_ref) as string | undefined;
      if (inTheWay && !lookedAt.has(inTheWay) && lookedAt.add(inTheWay) && (await this.#lookups.ends(inTheWay))) continue;
      if (left <= turnMs || !(reply.status === "PENDING" || reply.code === "awaiting_approval")) return reply;
    }
  }

  /** Returns the answer to a claim that must not be sent. */
  protected lookFirst(identity: Members): Promise<Members | undefined> {
    return this.#lookups.before(identity);
  }

  protected send(claim: Members, waitMs: number): Promise<Members> {
    return this.service.claim(claim, waitMs);
  }
}
