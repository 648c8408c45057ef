// What the rules remember of a log.
import type { Entry } from "../members.js";
import type { Action, Siblings, State } from "./action.js";
import type { Request } from "./approval.js";
import type { Mandate } from "./mandate.js";
import { Score } from "./score.js";
import { most } from "./sum.js";

export class Agent {
  frozen = false;
  /** Whether a mandate binds its payments, and whether one binds all its actions. */
  paymentsBound = false;
  allBound = false;
  signs = false;
  startedBy?: string;
  /** The seq at which one of its actions last became disputed. */
  lastDispute = -1;
  readonly keys = new Set<string>();
  readonly requests = new Set<Request>();
  readonly ids = new Map<string, Siblings>();
  readonly scores = new Map<string, Score>();
  /** Its open payments. */
  readonly inScope = new Map<string, Set<Action>>();
  readonly inTask = new Map<string, Set<Action>>();

  /** Undefined for a currency that always scores 0. */
  score(currency: string): Score | undefined {
    if (!this.scores.has(currency) && this.scores.size < 256 && new TextEncoder().encode(currency).length <= 128) this.scores.set(currency, new Score());
    return this.scores.get(currency);
  }
}

/** What a claim id names: an attempt, or a rerun, which may be open. */
export type Claimed = { action: Action; outcomes: string[]; rerun?: "open" | "closed" };

export function entry<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  if (!map.has(key)) map.set(key, make());
  return map.get(key)!;
}

function file(index: Map<string, Set<Action>>, key: string | undefined, action: Action, present: boolean): void {
  if (key === undefined) return;
  const actions = entry(index, key, () => new Set());
  if (present) actions.add(action);
  else if (actions.delete(action) && !actions.size) index.delete(key);
}

export class Books {
  /** The genesis's name, the present one, and each key that the log has had, the present one last. */
  firstName = "";
  name = "";
  readonly keys: string[] = [];
  trial = false;
  sealed = false;
  required = false;
  /** The seq of the restore whose hold stands. */
  hold?: number;
  /** The steady time, in milliseconds. */
  steady = 0;
  readonly trusted = { owner: new Set<string>(), cosigner: new Set<string>() };
  /** A name is new until it is here. */
  readonly agents = new Map<string, Agent>();
  readonly byRef = new Map<string, Action>();
  readonly byFingerprint = new Map<string, Action>();
  readonly byProviderId = new Map<string, Action>();
  readonly claims = new Map<string, Claimed>();
  readonly mandates = new Map<string, Mandate>();
  /** The newest request for each fingerprint. */
  readonly requests = new Map<string, Request>();
  /** The fingerprint that each issuer's nonce has admitted. */
  readonly nonces = new Map<string, string>();

  /** `partial` is for a packet, which shows one action and none of what others did. */
  constructor(readonly partial: boolean) {}

  agent(name: string): Agent {
    return entry(this.agents, name, () => new Agent());
  }

  /** Every change to an action goes through here, so that the accounts, scores and indexes follow it. */
  change(action: Action, edit: () => void): void {
    if (this.byRef.has(action.ref)) this.#count(action, -1);
    edit();
    this.#count(action, 1);
  }

  /** Gives an action a state, within a change. */
  move(action: Action, state: State, r: Entry, cause?: string): void {
    if (state === action.state) return;
    if (action.state === "failed" && action !== action.siblings.latest) action.siblings.earlier.add(action);
    Object.assign(action, { state, cause, since: r, steady: this.steady });
    if (state !== "disputed") return;
    action.everDisputed = true;
    for (const party of [this.agent(action.intent.agent_id), ...action.attempt.ancestors]) party.lastDispute = r.seq;
  }

  #count(action: Action, sign: 1 | -1): void {
    const { intent, attempt, state, open, amount, paid } = action;
    if (state !== "failed") {
      for (const account of attempt.accounts) {
        account.drawn += BigInt(sign) * (open ? most(amount, paid) : paid);
        account.spent += open ? 0n : BigInt(sign) * paid;
        account.uses += sign;
        account.open += open ? sign : 0;
      }
    }
    if (!intent.payment) return;
    const agent = this.agent(intent.agent_id);
    if (open) file(agent.inScope, intent.scope, action, sign > 0);
    if (open) file(agent.inTask, action.task, action, sign > 0);
    for (const { mandate } of attempt.watches) mandate.watched[sign > 0 && state !== "failed" ? "add" : "delete"](action);
    const earns = state === "succeeded" && action.witnessed && !action.everDisputed && !intent.reverses && !action.reversed;
    agent.score(intent.payment.currency)?.count(sign, amount, earns ? paid : 0n, action.everDisputed);
  }
}
