// A report in the words of the Verify page.
import type { Report } from "./index.js";
import { money } from "./money.js";
import type { Summary } from "./packet.js";
import type { State } from "./rules/action.js";
import type { Standing, Voucher } from "./standing.js";

/** `tone` is a class of the style sheet. A row with no value is left out. */
export type Panel = { title: string; tone?: string; text?: string; rows?: Record<string, string | undefined>; items?: string[] };

const titles = { valid: "Valid", invalid: "Invalid", unchecked: "Could not be checked", consistent: "Consistent, but not proven" };
const states: Record<State, string> = {
  succeeded: "It took effect.",
  failed: "It took no effect.",
  pending: "It was allowed, and no outcome is recorded yet.",
  unknown: "It may have taken effect. Nobody has found out.",
  disputed: "The records disagree, and no operator has settled it.",
};
const causes = new Map(Object.entries({
  contradicted: "One report says that it took effect, and another that it did not.",
  mismatched: "The provider’s record holds something else.",
  second_effect: "It took effect twice, under two provider ids.",
  over_hold: "More was paid than the mandate allowed.",
}));
const vouchers: Record<Voucher, string> = {
  agent: "the agent’s word, unsigned", agent_signature: "the agent’s signature", gateway: "the gateway that saw the reply",
  provider: "the provider’s record", operator: "an operator", counterparty: "a counterparty", reviewer: "a reviewer",
};

const date = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
const capital = (text: string): string => text.replace(/^./, (letter) => letter.toUpperCase());

function actionPanels(action: Standing, summary: Summary, proven: boolean, ownKeys: boolean): Panel[] {
  const { state, cause, amount, confirmed, claimKey, outcomeKey, cosignerKeys } = action;
  const { agent_id, action_type, scope, currency = "", payee, ...rest } = summary;
  // The rows below say these better, and last_status would be taken for the state.
  const details = Object.entries(rest).filter(([name]) => !["amount_minor", "last_status", "agent_key"].includes(name));
  const what = amount ? money(amount, currency) + (payee ? ` to ${payee}` : "") : action_type;
  const unproven = (claimKey || outcomeKey) && !ownKeys ? "Not compared with keys that you got from the agent." : undefined;
  const rows = {
    [`${capital(state)} since`]: date(action.since), Why: cause && (causes.get(cause) ?? cause), Attempted: date(action.attempted),
    "Reported as paid": confirmed && money(confirmed, currency), Agent: agent_id, Type: action_type, Scope: scope,
    "Vouched for by": capital(action.vouchedBy.map((who) => vouchers[who]).join("; ") || "nobody"),
    "Claim signed by": claimKey ?? "No agent key", "Outcome signed by": outcomeKey, "Agent keys": unproven, "Cosigned by": cosignerKeys.join(", "),
  };
  return [
    { title: `${capital(state)}: ${what}`, tone: proven || state === "disputed" ? `state ${state}` : "state", text: states[state], rows },
    { title: "Details", rows: Object.fromEntries(details.map(([name, value]) => [capital(name.replaceAll("_", " ")), value])) },
  ];
}

/** `agents` are those for which the auditor gave keys. */
export function panels(file: string, report: Report, agents: string[]): Panel[] {
  const { verdict, code, line, message, log, receipts, actions, action, summary, trial, notChecked } = report;
  const passed = `${receipts} receipts of the log ${log}, signed by your key, ${action ? "and unchanged. What they say of the action is below" : "unchanged, and within the rules"}.`;
  const said = message ? `${line ? `line ${line}: ` : ""}${message} (${code}).` : passed;
  const all: Panel[] = [{ title: trial ? "A trial log: no evidence" : titles[verdict], tone: `verdict ${verdict}`, text: `${file}: ${said}` }];
  if (action && summary) all.push(...actionPanels(action, summary, verdict === "valid", agents.includes(summary.agent_id!)));
  else if (actions) all.push({ title: "Actions", rows: Object.fromEntries((Object.keys(states) as State[]).map((state) => [capital(state), (actions[state] ?? 0).toLocaleString("en-US")])) });
  if (notChecked) all.push({ title: "Not checked", items: notChecked });
  return all;
}
