// Whether an authorization, a presumption or a request was called for: docs/spec/lifecycle.md, "Claims".
import { idempotencyKey } from "../action.js";
import { digest } from "../crypto.js";
import { need } from "../fault.js";
import { canonical } from "../json.js";
import type { Entry } from "../members.js";
import { Action, liveSiblings, type Siblings } from "./action.js";
import { endWait } from "./approval.js";
import { entry, type Agent, type Books } from "./books.js";
import { grantDue, type Due } from "./grant.js";
import { accountsAt } from "./limit.js";
import { named, needsMandate } from "./mandate.js";

type Claim = { r: Entry; fingerprint: string; agent: Agent; own: Action | undefined; siblings: Siblings };

const nothing: Due = { nonces: [], ask: [] };
const held = ({ hold }: Books, own: Action | undefined): boolean => hold !== undefined && (own?.checked ?? -1) < hold;

export function checkSigned({ signs, keys }: Agent, r: Entry): void {
  need(!signs || keys.has(r.agent_signature?.key ?? ""), "unsigned", "none of the agent's keys signed this");
}

function checkReverses(books: Books, { intent, action_ref }: Entry): void {
  const { reverses } = intent!;
  need(!reverses || books.byRef.has(reverses) || (books.partial && reverses !== action_ref), "no_action", "it reverses an action that is not in the log");
}

/** Tests 1 to 7. */
function checkFree(books: Books, { r, own, siblings }: Claim): void {
  const state = own?.stateAt(r.time) ?? "failed";
  const live = liveSiblings(siblings, own);
  need(state !== "failed" || live.every((other) => other.state === "disputed" && other !== siblings.latest), "conflict", "the id names another action");
  need(own || !books.byRef.has(r.action_ref ?? ""), "conflict", "the action_ref names another action");
  need(live.every((other) => other.state !== "disputed"), "unresolved", "another action under the id is disputed");
  need(state !== "succeeded", "already_succeeded", "the action has already succeeded");
  need(state !== "pending", held(books, own) || (books.partial && r.kind === "presumption") ? "restored" : "already_open", "an earlier attempt is still under way");
  need(state === "failed", "unresolved", `the action is ${state}`);
  checkReverses(books, r);
}

function paused({ r, agent }: Claim): boolean {
  const { payment, scope, id, reverses } = r.intent!;
  const others = (open: Set<Action> | undefined): Action[] => [...(open ?? [])].filter(({ ref }) => ref !== reverses);
  const [inScope, inTask] = [others(agent.inScope.get(scope)), others(agent.inTask.get(r.context?.task ?? ""))];
  const stuck = (open: Action[]): boolean => open.length >= 4096 || open.some((other) => other.stateAt(r.time) !== "pending");
  return !!payment && (stuck(inScope) || stuck(inTask) || inScope.some((other) => !id || !other.intent.id));
}

function due(books: Books, claim: Claim): Due {
  const { r, agent, own, fingerprint } = claim;
  checkFree(books, claim);
  if (books.partial) return nothing;
  if (held(books, own)) {
    need(r.kind === "presumption", "restored", "a restore's hold stands, and the action has not been checked");
    const mandate = named(books, r);
    return { ...nothing, grant: mandate && { ...mandate.named, reason: "presumed" } };
  }
  if (r.kind !== "request") checkSigned(agent, r);
  need(!agent.frozen, "frozen", "the agent is frozen");
  need(!paused(claim), "paused", "another of the agent's payments is open in the scope or task");
  const newest = books.requests.get(fingerprint);
  need(newest?.status !== "rejected" || r.time >= newest.lastDecision!.expires!, "rejected", "an approver rejected it");
  const found = r.grant || needsMandate(books, r) ? grantDue(books, r, fingerprint, own) : nothing;
  if (found.ask.length) need(r.kind === "request", "awaiting_approval", "it does not have the approval that it needs");
  else need(r.kind === "authorization", "bad_attempt", `the claim did not call for a ${r.kind}`);
  return found;
}

/** What stands in for the tests where a trial log let a claim through against them. */
function dueOnTrial(books: Books, { r, own }: Claim): Due {
  need(books.trial && (own ? own.state === "failed" : !books.byRef.has(r.action_ref!)), "bad_attempt", "only a trial log may let a refused claim start an attempt");
  checkReverses(books, r);
  need(!r.admission, "bad_grant", "a claim that would have been refused has no admission");
  const mandate = books.mandates.get(r.grant?.mandate_id ?? "");
  return { ...nothing, grant: mandate && { ...mandate.named, reason: "watched" } };
}

function start(books: Books, { r, own, siblings, fingerprint }: Claim): void {
  need(!own || own.ref === r.action_ref, "bad_attempt", "the retry has a new action_ref");
  need(r.attempt === (own?.attempt.receipt.attempt ?? 0) + 1, "bad_attempt", "the attempt does not have the next number");
  need(r.idempotency_key === idempotencyKey(fingerprint, own?.declines ?? 0), "bad_idempotency_key", "the key does not follow from the fingerprint and the declines");

  const action = own ?? new Action(r, siblings);
  const live = liveSiblings(siblings, own);
  if (siblings.latest && live.includes(siblings.latest) && live.length < 16) siblings.earlier.add(siblings.latest);
  siblings.latest = action;
  action.checked = r.seq;
  if (r.kind === "authorization") books.claims.set(r.hash, { action, outcomes: [] });

  const line = books.mandates.get(r.grant?.mandate_id ?? "")?.line ?? [];
  const watches = line.flatMap((mandate) => (mandate.terms.similar_by ? [{ mandate, ms: mandate.terms.hold_similar_ms!, by: mandate.terms.similar_by }] : []));
  books.change(action, () => {
    if (r.kind === "authorization" && !action.authorized) Object.assign(action, { authorized: true, amount: BigInt(r.grant?.amount ?? action.amount) });
    action.attempt = { receipt: r, accounts: line.flatMap((m) => accountsAt(m, r.time)), watches, ancestors: line.slice(1) };
    action.revision = r.hash;
    books.move(action, r.kind === "presumption" ? "unknown" : "pending", r);
  });
  books.byRef.set(action.ref, action);
  books.byFingerprint.set(fingerprint, action);
  const reversed = books.byRef.get(r.intent!.reverses ?? "");
  if (reversed?.intent.agent_id === r.intent!.agent_id) books.change(reversed, () => (reversed.reversed = true));
}

export function claim(books: Books, r: Entry): void {
  const { agent_id, id } = r.intent!;
  const fingerprint = digest(r.intent);
  const agent = books.agent(agent_id);
  const alone = (): Siblings => ({ earlier: new Set() });
  const claimed = { r, fingerprint, agent, own: books.byFingerprint.get(fingerprint), siblings: id ? entry(agent.ids, id, alone) : alone() };
  const { grant, nonces, ask } = r.answer ? dueOnTrial(books, claimed) : due(books, claimed);
  need(books.partial || (canonical(r.grant) === canonical(grant) && !r.admission === !nonces.length), "bad_grant", "the grant or the admission is not the one that is due");

  const newest = books.requests.get(fingerprint);
  if (r.kind === "request" || (newest && agent.requests.has(newest))) endWait(agent, newest, r.time);
  if (r.kind !== "request") {
    for (const nonce of nonces) books.nonces.set(nonce, fingerprint);
    return start(books, claimed);
  }
  need(!!r.blocked_by === (grant!.reason === "looks_alike"), "bad_grant", "a request names a payment just when it looks like one");
  need(!r.blocked_by || books.byRef.has(r.blocked_by), "no_action", "the request looks like an action that is not in the log");
  const request = { receipt: r, asked: ask, approvals: [] };
  books.requests.set(fingerprint, request);
  agent.requests.add(request);
}
