import { createHash, randomBytes } from "node:crypto";
import { type Answer, type Members, readAnswer, snakeCased } from "./answer.js";
import { endorsed, type Signer, terms } from "./endorsement.js";
import { refusals, Unavailable } from "./error.js";
import { type Intent, minorUnits } from "./intent.js";
import { partsOf } from "./parts.js";
import { Reading } from "./reading.js";
import { type Account, type Action, type Mandate, read, type Reconciled, type Request } from "./record.js";
import { resultMembers } from "./result.js";
import { route } from "./service.js";
import { plain } from "./value.js";
import { warn } from "./warning.js";

/** What came of an attempt. */
export interface Outcome {
  status: "succeeded" | "failed" | "declined" | "unknown";
  result?: unknown;
  providerId?: string;
  /** What the provider reported, such as `amount`, `currency` and `fee`. */
  confirmed?: Record<string, number | bigint | string>;
  /** A short cause, signed in clear. */
  code?: string;
  /** Free text, kept beside the chain. */
  reason?: string;
  actor?: string;
}

/** An approver's answer to a request. */
export interface Decision {
  status: "approved" | "rejected";
  /** It stands until then. */
  expires: Date;
  /** An Ed25519 private key that the mandate names. It never leaves this process. */
  approver: Signer;
  reason?: string;
}

/** The log's methods that write one receipt each. */
export class Writing extends Reading {
  /**
   * Asks leave to act, and resolves only if it is given. Act before the answer's `expires`, then `settle`.
   * Any other answer is thrown, a replay too: `Skip` has the recorded result in its `answer`.
   */
  async claim(intent: Intent): Promise<Answer & { claim: string; actionRef: string; idempotencyKey: string }> {
    const reply = await partsOf(this).claim(intent).ask();
    const answer = readAnswer(reply);
    if (answer.status !== "PROCEED") throw new refusals[answer.status](answer);
    const { actionRef, idempotencyKey } = answer;
    if (typeof reply.claim !== "string" || !actionRef || !idempotencyKey) throw new Unavailable("the reply to a claim is not an authorization");
    return { ...answer, claim: reply.claim, actionRef, idempotencyKey };
  }

  /** Records what came of a claim, from any process. A late or contradicting outcome is kept, so read `state`. */
  async settle(claim: string, outcome: Outcome): Promise<Action> {
    return read(await partsOf(this).service.settle(claim, membersOf(outcome)));
  }

  /** Records an operator's finding. If the action has changed since it was seen, the code is "stale_finding". */
  async resolve(seen: Action, finding: Outcome & { status: "succeeded" | "failed"; reason: string }): Promise<Action> {
    const { warning, ...action } = await partsOf(this).service.post(route(["actions", seen.actionRef, "finding"]), { ...membersOf(finding), revision: seen.revision });
    if (typeof warning === "string") warn(`the finding is recorded, but ${warning}`);
    return read(action);
  }

  /** Asks the provider about an action now: one of this `Log`'s if it can have it, and else the service's. */
  async reconcile(ref: string): Promise<Reconciled> {
    const { lookups, service } = partsOf(this);
    return (await lookups.look(ref)) ?? read(await service.post(route(["actions", ref, "reconcile"]), {}));
  }

  /**
   * Records a mandate. An id that is left out is made up, and a version that is left out is the next.
   * With a `parent` it is a child, which an agent's token may issue too.
   */
  async issue(mandate: Mandate, options: { owner?: Signer } = {}): Promise<Account> {
    const id = mandate.id ?? (mandate.parent && !options.owner ? undefined : nameOf(mandate));
    if (!options.owner) return read(await partsOf(this).service.post(route(["mandates"]), plain(terms({ ...mandate, id }), "mandate") as Members));
    const account = async (): Promise<Account | undefined> => (await this.mandates({ agent: mandate.agentId })).find((each) => each.mandate.id === id);
    const version = mandate.version ?? ((await account())?.mandate.version ?? 0) + 1;
    await this.append({ kind: "mandate", mandate: terms({ ...mandate, id, version }) }, { endorser: options.owner });
    return (await account()) as Account;
  }

  /** Ends a mandate for good, with all below it. An agent may revoke the children that it issued. */
  async revoke(mandate: string, options: { reason?: string } = {}): Promise<Account> {
    return read(await partsOf(this).service.post(route(["mandates", "revoke"]), { id: mandate, reason: options.reason }));
  }

  /** Records a decision on one request, as the approver saw it in `requests`. */
  async decide(seen: Request, { status, expires, approver, reason }: Decision): Promise<void> {
    const draft = { kind: "approval", request: seen.request, target: seen.fingerprint, status, expires };
    const bodies = reason ? [Buffer.from(reason)] : [];
    const digest = reason ? { reason_digest: createHash("sha256").update(reason).digest("hex") } : {};
    await this.append({ ...draft, ...digest }, { bodies, endorser: approver });
  }

  /**
   * Has the log sign a receipt that no other method writes, such as a control or a delivery. The draft has
   * the members that docs/spec/format.md gives. It returns the receipt, or nothing if the log already held the same fact.
   */
  async append(
    draft: Record<string, unknown>,
    { bodies = [], endorser }: { bodies?: Uint8Array[]; endorser?: Signer } = {},
  ): Promise<Record<string, unknown> | undefined> {
    let receipt = plain(draft, "draft") as Members;
    if (endorser) receipt = endorsed(receipt, (await this.key()).replace(/\+.*/, ""), endorser);
    const sent = { receipt, bodies: bodies.map((body) => Buffer.from(body).toString("base64")) };
    return (await partsOf(this).service.post(route(["receipts"]), sent)).receipt as Members | undefined;
  }
}

/** Names a child as the service would, so that a retry gives no second allowance. */
function nameOf({ agentId = "", parent, task = "" }: Mandate): string {
  if (!parent) return `m-${randomBytes(6).toString("hex")}`;
  return `m-${createHash("sha256").update(JSON.stringify({ agent_id: agentId, parent, task })).digest("hex").slice(0, 16)}`;
}

function membersOf(outcome: Outcome): Members {
  const { result, confirmed = {}, ...rest } = outcome;
  const figures = Object.entries(snakeCased(confirmed)).map(([name, value]) => [name, minorUnits(value, `confirmed.${name}`)]);
  const members = plain({ ...snakeCased(rest), confirmed: Object.fromEntries(figures) }, "outcome") as Members;
  return "result" in outcome ? { ...members, ...resultMembers(result) } : members;
}
