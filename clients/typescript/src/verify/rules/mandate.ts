// Who may issue a mandate, and what one covers: docs/spec/lifecycle.md, "Mandates", and docs/spec/version-2.md, "Child mandates".
import { need } from "../fault.js";
import type { Entry, Terms, Version } from "../members.js";
import type { Action } from "./action.js";
import type { Books } from "./books.js";
import { most } from "./sum.js";

export class Account {
  drawn = 0n;
  /** The part of that which successes have drawn. */
  spent = 0n;
  uses = 0;
  open = 0;
}

export class Mandate {
  revoked = false;
  /** The seq at which an action that has it as an ancestor last became disputed. */
  lastDispute = -1;
  readonly account = new Account();
  readonly periods = new Map<string, Account>();
  /** The tasks for which a child shadows it. Undefined among them stands for every claim. */
  readonly shadowed = new Set<string | undefined>();
  readonly watched = new Set<Action>();

  /** `receipt` is that of its newest version. */
  constructor(public receipt: Entry, readonly parent: Mandate | undefined) {}

  get terms(): Terms {
    return this.receipt.mandate!;
  }

  get signer(): string | undefined {
    return this.receipt.endorsement?.key;
  }

  get line(): Mandate[] {
    return [this, ...(this.parent?.line ?? [])];
  }

  /** The members by which a grant names it. */
  get named(): Version & { ancestors?: Version[] } {
    const [own, ...ancestors] = this.line.map(({ terms }) => ({ mandate_id: terms.id, version: terms.version }));
    return { ...own!, ancestors: this.parent && ancestors };
  }

  ended(time: string): boolean {
    return this.revoked || (!!this.terms.expires && time >= this.terms.expires);
  }
}

function allows(books: Books, m: Mandate, { intent, context, time }: Entry): boolean {
  const { terms } = m;
  const { action_type, scope, payment } = intent!;
  const listed = (names: string[] | undefined, name = ""): boolean => names?.includes(name) ?? true;
  return (terms.currency ? payment?.currency === terms.currency : !(payment && books.agent(terms.agent_id).paymentsBound)) &&
    listed(terms.action_types, action_type) && listed(terms.scopes, scope) &&
    listed(terms.payees, payment?.payee) && listed(terms.payers, payment?.payer) && listed(terms.providers, payment?.provider) &&
    (!terms.task || terms.task === context?.task) && time >= (terms.starts ?? "") && !m.ended(time);
}

function covers(books: Books, m: Mandate, claim: Entry): boolean {
  const shadowed = m.shadowed.has(undefined) || m.shadowed.has(claim.context?.task);
  return m.terms.agent_id === claim.intent!.agent_id && !shadowed && m.line.every((each) => allows(books, each, claim));
}

/** The mandate that a claim's grant names, if that covers it. */
export function named(books: Books, claim: Entry): Mandate | undefined {
  const m = books.mandates.get(claim.grant?.mandate_id ?? "");
  return m && covers(books, m, claim) ? m : undefined;
}

/** The mandate that the writer takes for a claim that names none. */
export function chosen(books: Books, claim: Entry): Mandate | undefined {
  const covering = [...books.mandates.values()].filter((m) => covers(books, m, claim)).sort((a, b) => a.receipt.seq - b.receipt.seq);
  const left = covering.filter(({ terms: { uses = Infinity, budget, tiers }, account }) => account.uses - account.open < uses && (!budget || tiers || account.spent < BigInt(budget)));
  return left.length > 1 ? undefined : (left[0] ?? covering.at(-1));
}

export function needsMandate(books: Books, { intent }: Entry): boolean {
  const { agent_id, action_type, payment } = intent!;
  if (agent_id === "counterfoil" && action_type === "log.anchor" && !payment) return false;
  const agent = books.agent(agent_id);
  return books.required || agent.allBound || (!!payment && agent.paymentsBound);
}

/** Tests a child mandate, and reports whether its issuer starts its agent. */
function checkChild(books: Books, r: Entry, earlier: Mandate | undefined): boolean {
  const terms = r.mandate!;
  const parent = books.mandates.get(terms.parent!);
  need(parent, "no_mandate", "the mandate's parent does not exist");
  const { line } = parent;
  need(!line.some((m) => m.ended(r.time)) && line.length <= 15 && terms.currency === parent.terms.currency, "bad_mandate", "the parent has ended, is too deep, or has another currency");
  const by = r.by_agent;
  if (!by) {
    need(line.every((m) => !m.signer || m.signer === r.endorsement?.key || m.terms.agent_id === terms.agent_id), "bad_mandate", "an owner's mandate is shared with another agent without that owner");
    return false;
  }
  need(by === parent.terms.agent_id && parent.terms.may_delegate, "bad_mandate", "the agent may not issue a child of that mandate");
  need(!books.agent(by).frozen, "frozen", "a frozen agent issued a mandate");
  const delegates = parent.terms.delegates ?? [];
  need(!earlier || earlier.receipt.by_agent === by, "bad_mandate", "the agent changes a mandate that it did not issue");
  need((terms.delegates ?? []).every((name) => delegates.includes(name)), "bad_mandate", "the child has a delegate that its parent has not");
  const known = books.agents.get(terms.agent_id);
  const starts = terms.agent_id.startsWith(`${by}/`) && terms.agent_id !== `${by}/` && (!known || known.startedBy === by);
  need(starts || (!r.secret_digest && [by, ...delegates].includes(terms.agent_id)), "bad_mandate", "the agent may not give that agent a mandate");
  return starts;
}

export function issue(books: Books, r: Entry): void {
  const terms = r.mandate!;
  const signer = r.endorsement?.key;
  const earlier = books.mandates.get(terms.id);
  need(!signer || books.trusted.owner.has(signer), "bad_mandate", "the mandate's signer is not trusted as an owner");
  need(terms.version === (earlier?.terms.version ?? 0) + 1, "bad_mandate", "the mandate does not have the next version");
  const kept = !earlier || (earlier.signer === signer && (["agent_id", "currency", "parent"] as const).every((name) => earlier.terms[name] === terms[name]));
  need(kept && !earlier?.revoked, "bad_mandate", "the mandate is revoked, or changes its signer, agent, currency or parent");
  const starts = !!terms.parent && checkChild(books, r, earlier);

  const m = earlier ?? new Mandate(r, books.mandates.get(terms.parent ?? ""));
  m.receipt = r;
  books.mandates.set(terms.id, m);
  for (const ancestor of m.line.slice(1)) if (ancestor.terms.agent_id === terms.agent_id) ancestor.shadowed.add(terms.task);
  const agent = books.agent(terms.agent_id);
  if (starts) agent.startedBy = r.by_agent;
  agent[terms.currency ? "paymentsBound" : "allBound"] = true;
  const score = terms.currency ? agent.score(terms.currency) : undefined;
  score?.stake([terms, ...(terms.tiers ?? [])].map(({ max_amount }) => BigInt(max_amount ?? 0)).reduce(most));
}
