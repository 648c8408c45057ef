// Tests 12 to 15 of a claim: what its mandate and that one's ancestors allow.
import { need } from "../fault.js";
import type { Entry, Grant } from "../members.js";
import type { Action } from "./action.js";
import { admit } from "./admission.js";
import { approvalsFor, doubt, waits } from "./approval.js";
import type { Books } from "./books.js";
import { allowance, limitsOf } from "./limit.js";
import { chosen, named, type Mandate } from "./mandate.js";
import { looksAlike } from "./similar.js";

/** What the tests call for: a request if any mandate is still to be asked, and else an authorization. */
export type Due = { grant?: Grant; nonces: string[]; ask: Mandate[] };

export function grantDue(books: Books, claim: Entry, fingerprint: string, own: Action | undefined): Due {
  const mandate = claim.kind === "presumption" && !claim.grant ? chosen(books, claim) : named(books, claim);
  need(mandate, "no_mandate", "no one mandate covers the claim");
  const { line } = mandate;
  need(!line.some(({ terms }) => books.agent(terms.agent_id).frozen), "frozen", "the agent of a parent mandate is frozen");
  const verdicts = line.flatMap(({ terms }) => (terms.issuer ? [admit(books, terms.issuer, terms.agent_id, claim, fingerprint)] : []));
  const nonces = verdicts.map(({ nonce }) => nonce);
  const amount = allowance(books, line, claim, own, verdicts.flatMap(({ caps }) => caps));
  const alike = line.filter((m) => looksAlike(books, m, claim, own, amount));
  need(alike.every(({ terms }) => terms.approvers), "looks_alike", "the payment looks like another, and nobody can approve it");

  const grant = { ...mandate.named, tier: limitsOf(books, mandate).score, amount: claim.intent!.payment?.up_to && `${amount}` };
  const asked = [...alike, ...line.filter((m) => !alike.includes(m) && doubt(books, m, amount))];
  if (!asked[0]) return { grant: { ...grant, reason: "within_limits" }, nonces, ask: [] };

  const newest = books.requests.get(fingerprint);
  const current = newest?.receipt.grant!.mandate_id === mandate.terms.id && (newest.receipt.blocked_by || !alike.length) ? newest : undefined;
  const others = current ? approvalsFor(current, asked, grant.amount, claim.time) : [];
  const approval = others.pop();
  if (approval) return { grant: { ...grant, reason: "approved", approval, other_approvals: others.length ? others : undefined }, nonces, ask: [] };

  const agent = books.agent(claim.intent!.agent_id);
  need(!current || !waits(agent, current, claim.time), "awaiting_approval", "the claim's request still waits for approval");
  need(agent.requests.size < 1000 || [...agent.requests].filter((r) => waits(agent, r, claim.time)).length < 1000, "over_limit", "1,000 of the agent's requests are waiting");
  return { grant: { ...grant, reason: alike.length ? "looks_alike" : doubt(books, asked[0], amount)! }, nonces, ask: asked };
}
