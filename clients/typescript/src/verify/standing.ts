// What a packet's receipts add up to, and on whose word.
import type { Entry } from "./members.js";
import type { Action, State } from "./rules/action.js";

export type Voucher = "agent" | "agent_signature" | "gateway" | "provider" | "operator" | "counterparty" | "reviewer";

/** Times are by the log's clock, and amounts in minor units. */
export interface Standing {
  /** As of the packet's last receipt. The log may hold more. */
  state: State;
  since: string;
  /** Why it is disputed. */
  cause?: string;
  /** When its latest attempt began. */
  attempted: string;
  amount?: string;
  /** What was reported as paid, if that is not the amount. */
  confirmed?: string;
  /** Nobody vouches for an action that is open. */
  vouchedBy: Voucher[];
  /** The keys, in hex, that signed the latest attempt, its outcome, and the success as cosigners. */
  claimKey?: string;
  outcomeKey?: string;
  cosignerKeys: string[];
}

const implied: Record<string, State> = { succeeded: "succeeded", matched: "succeeded", failed: "failed", declined: "failed", missing: "failed" };

function voucher(report: Entry, attempt: Entry): Voucher {
  if (report.kind === "finding") return report.lookup ? "provider" : "operator";
  if (attempt.context?.tool === "counterfoil-gateway") return "gateway";
  return report.agent_signature ? "agent_signature" : "agent";
}

export function standing(action: Action, receipts: Entry[]): Standing {
  const { receipt: attempt, providerId } = action.attempt;
  const state = action.stateAt(receipts.at(-1)!.time);
  const later = receipts.filter(({ seq }) => seq > attempt.seq);
  const agreeing = later.filter((r) => implied[r.status ?? ""] === state);
  // A cosignature on a failure, or on a success with another provider id, says something else.
  const successes = agreeing.filter((r) => state === "succeeded" && (r.provider_id ?? providerId) === providerId && (r.authorization ?? attempt.hash) === attempt.hash);
  const hashes = new Set(successes.map(({ hash }) => hash));
  const cosignatures = later.filter(({ outcome }) => hashes.has(outcome ?? ""));
  const vouchers = agreeing.filter(({ seq }) => seq >= action.since.seq).map((r) => voucher(r, attempt));
  return {
    state, since: state === action.state ? action.since.time : attempt.expires!, cause: action.cause, attempted: attempt.time,
    amount: action.intent.payment && `${action.amount}`, confirmed: action.paid === action.amount ? undefined : `${action.paid}`,
    vouchedBy: [...new Set([...vouchers, ...cosignatures.map(({ role }) => role as Voucher)])],
    claimKey: attempt.agent_signature?.key,
    outcomeKey: later.findLast(({ authorization }) => authorization === attempt.hash)?.agent_signature?.key,
    cosignerKeys: [...new Set(cosignatures.map(({ endorsement }) => endorsement!.key))],
  };
}
