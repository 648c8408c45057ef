// Requests and decisions: "Approvals" in docs/spec/version-2.md, of which version 1's are the case of one mandate and one approver.
import { need } from "../fault.js";
import type { Entry } from "../members.js";
import type { Agent, Books } from "./books.js";
import { limitsOf } from "./limit.js";
import type { Mandate } from "./mandate.js";

export type Request = {
  receipt: Entry;
  asked: Mandate[];
  approvals: Entry[];
  status?: "approved" | "rejected";
  lastDecision?: Entry;
};

const week = 7 * 24 * 3_600_000;
const approves = (m: Mandate, decision: Entry): boolean => !!m.terms.approvers?.includes(decision.endorsement!.key);
const standing = (approvals: Entry[], among: Mandate[], time: string): Entry[] => approvals.filter((a) => time < a.expires! && among.some((m) => approves(m, a)));
const satisfied = (asked: Mandate[], stand: Entry[]): boolean => asked.every((m) => stand.filter((a) => approves(m, a)).length >= (m.terms.approvals ?? 1));

/** The first of version 1's reasons for which a mandate wants approval of a claim to pay `amount`. */
export function doubt(books: Books, m: Mandate, amount: bigint): string | undefined {
  const { approve_all, approve_after_dispute, agent_id } = m.terms;
  const { approve_above } = limitsOf(books, m);
  if (approve_all) return "approve_all";
  if (approve_after_dispute && Math.max(books.agent(agent_id).lastDispute, m.lastDispute) > m.receipt.seq) return "approve_after_dispute";
  return approve_above && amount > BigInt(approve_above) ? "approve_above" : undefined;
}

/** The hashes of the approvals on which a claim may proceed, oldest first; or none. */
export function approvalsFor(request: Request, asked: Mandate[], amount: string | undefined, time: string): string[] {
  const stand = standing(request.approvals, asked, time);
  const within = BigInt(amount ?? 0) <= BigInt(request.receipt.grant!.amount ?? 0);
  return request.status === "approved" && within && satisfied(asked, stand) ? stand.map(({ hash }) => hash) : [];
}

/** An agent's `requests` are those that no verdict, attempt or newer request has followed. */
export const waits = (agent: Agent, request: Request, time: string): boolean =>
  agent.requests.has(request) && Date.parse(time) - Date.parse(request.receipt.time) < week;

/** Ends a request's wait, and for good that of each other which is too old: the clock may step back. */
export function endWait(agent: Agent, request: Request | undefined, time: string): void {
  for (const other of agent.requests) if (other === request || !waits(agent, other, time)) agent.requests.delete(other);
}

export function decide(books: Books, r: Entry): void {
  const request = books.requests.get(r.target!);
  need(request && request.receipt.hash === r.request, "bad_approval", "the decision is not on the newest request");
  need(request.asked.some((m) => approves(m, r)), "bad_approval", "the key is not an approver's");
  const { status, approvals, lastDecision, asked } = request;
  const approving = r.status === "approved";
  const sameKey = (other: Entry): boolean => other.endorsement!.key === r.endorsement!.key;
  const same = (other: Entry): boolean => sameKey(other) && other.status === r.status && other.expires === r.expires;
  need(!(status && same(lastDecision!)) && !(status !== "rejected" && approvals.some(same)), "repeated", "the log already holds this decision");
  need(status !== "rejected" && !(approving && status), "bad_approval", "the request is already decided");
  need(!approving || !approvals.some((a) => sameKey(a) && r.time < a.expires!), "bad_approval", "one key approves twice");
  need(r.time < r.expires!, "bad_approval", "the decision has expired");

  request.lastDecision = r;
  if (approving) request.approvals = standing([...approvals, r], asked, r.time);
  if (!approving) request.status = "rejected";
  else if (satisfied(asked, request.approvals)) request.status = "approved";
  const agent = books.agent(request.receipt.intent!.agent_id);
  if (request.status && agent.requests.has(request)) endWait(agent, request, r.time);
}
