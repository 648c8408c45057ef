// What dispatches, outcomes and findings do to an action: docs/spec/lifecycle.md, from "Events" to "Disputes".
import { need } from "../fault.js";
import { canonical } from "../json.js";
import type { Confirmed, Entry } from "../members.js";
import { liveSiblings, type Action, type State } from "./action.js";
import type { Books } from "./books.js";
import { checkSigned } from "./claim.js";

const folded = (provider: string): string => provider.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

export function actionOf(books: Books, r: Entry): Action {
  const action = books.byRef.get(r.action_ref!);
  need(action, "no_action", "the action_ref names no action in the log");
  return action;
}

/** The confirmed figures that an action holds after a success. */
function figures(action: Action, r: Entry): Confirmed | undefined {
  const held = action.attempt.confirmed;
  if (!r.confirmed) return r.status === "matched" ? undefined : held;
  const replaces = r.kind === "finding" || (!held?.amount && !action.witnessed) || (r.confirmed.amount && action.paidIf(r.confirmed) > action.paid);
  return replaces ? r.confirmed : held;
}

/** Records a success. `dispute` is the cause, if the table of events alone makes it one. */
function succeed(books: Books, action: Action, r: Entry, dispute?: string): void {
  const { attempt, intent, state, paid } = action;
  const id = r.provider_id ?? attempt.providerId;
  const place = JSON.stringify(intent.payment ? [id, "provider", folded(intent.payment.provider ?? "")] : [id, "type", intent.action_type]);
  if (id && !books.byProviderId.has(place)) books.byProviderId.set(place, action);
  attempt.confirmed = figures(action, r);
  attempt.matched ||= r.status === "matched";
  const doubts = {
    overtaken: state === "failed" && liveSiblings(action.siblings, action).length,
    second_effect: state === "succeeded" && attempt.providerId && id !== attempt.providerId,
    shared_provider_id: id && books.byProviderId.get(place) !== action && !(state === "succeeded" && attempt.providerId === id),
    over_hold: attempt.receipt.grant && action.paid > paid && action.paid > action.amount,
  };
  const byOperator = r.kind === "finding" && !r.lookup;
  const cause = byOperator ? undefined : (action.cause ?? dispute ?? Object.entries(doubts).findLast(([, holds]) => holds)?.[0]);
  if (!cause || !attempt.providerId) attempt.providerId = id;
  books.move(action, cause ? "disputed" : "succeeded", r, cause);
}

/** An outcome of the latest attempt that is not a success. */
function fallShort(books: Books, action: Action, r: Entry): void {
  const { attempt, state } = action;
  const failure = r.status !== "unknown";
  if (state === "succeeded" && failure) books.move(action, "disputed", r, "contradicted");
  if (state === "succeeded" || state === "disputed" || (state === "failed" && !failure)) return;
  const mayHaveSettled = action.inFlight(r.time) || attempt.canSettle || action.openReruns;
  if (failure && state !== "failed" && mayHaveSettled) return books.move(action, "unknown", r);
  attempt.providerId = r.provider_id ?? attempt.providerId;
  if (!failure) return books.move(action, "unknown", r);
  if (r.status === "declined" && !attempt.declined) action.declines++;
  attempt.declined ||= r.status === "declined";
  books.move(action, "failed", r);
}

export function outcome(books: Books, r: Entry): void {
  const claimed = books.claims.get(r.authorization!);
  need(claimed && claimed.action.ref === r.action_ref, "no_authorization", "the outcome names no authorization of its action");
  const { action, outcomes } = claimed;
  if (!books.trial) checkSigned(books.agent(action.intent.agent_id), r);
  const { status, provider_id, result_digest, code, confirmed } = r;
  const said = canonical({ status, provider_id, result_digest, code, confirmed });
  need(!outcomes.includes(said), "repeated", "the attempt already has this outcome");
  outcomes.push(said);
  action.addReport(r);

  if (claimed.rerun === "open" && status !== "unknown") [claimed.rerun, action.openReruns] = ["closed", action.openReruns - 1];
  if (claimed.rerun && (status !== "succeeded" || action.state === "succeeded")) return;
  const latest = action.attempt.receipt.hash === r.authorization;
  action.revision = r.hash;
  action.attempt.reported ||= latest;
  books.change(action, () => {
    if (claimed.rerun) succeed(books, action, r);
    else if (status === "succeeded") succeed(books, action, r, !latest || action.state === "failed" ? "contradicted" : undefined);
    else if (latest) fallShort(books, action, r);
  });
}

function checkLookup(action: Action, r: Entry, state: State): void {
  const { provider, started, wait_seconds = 0 } = r.lookup!;
  const { tagged, expires } = action.attempt.receipt;
  need(state !== "pending" || r.status === "matched", "bad_finding", "the attempt is still under way");
  need(started <= r.time && folded(action.intent.payment?.provider ?? provider) === folded(provider), "bad_finding", "the lookup starts after its finding, or is at another provider");
  const over = (end: string | undefined): boolean => !end || Date.parse(started) - Date.parse(end) > 1000 * wait_seconds;
  need(r.status !== "missing" || (tagged && over(expires) && over(action.dispatch?.expires)), "bad_finding", "the payment is untagged, or could still have appeared");
}

function failByOperator(books: Books, action: Action, r: Entry, state: State): void {
  const { attempt } = action;
  need(state === "unknown" || state === "disputed" || (books.partial && state === "succeeded"), "bad_finding", `an operator cannot fail an action that is ${state}`);
  const ended = attempt.reported || r.time >= attempt.receipt.expires! || (attempt.receipt.kind === "presumption" && state === "unknown") || action.cause === "restored";
  need(ended && !action.inFlight(r.time), "bad_finding", "a worker may still be sending, or a dispatch can still settle");
  Object.assign(attempt, { providerId: undefined, confirmed: undefined, matched: false });
  action.checked = r.seq;
  books.move(action, "failed", r);
}

export function finding(books: Books, r: Entry): void {
  const action = actionOf(books, r);
  need(books.partial || r.saw === action.revision, "stale_finding", "the action changed after it was looked at");
  const state = action.stateAt(r.time);
  if (r.lookup) checkLookup(action, r, state);
  if (r.status === "unknown") return;
  action.addReport(r);
  if (r.lookup && state === "disputed") {
    if (r.status !== "missing") action.revision = r.hash;
    return;
  }
  books.change(action, () => {
    if (r.status === "failed") failByOperator(books, action, r, state);
    else if (r.status === "missing") books.move(action, state === "succeeded" ? "disputed" : "failed", r, state === "succeeded" ? "contradicted" : undefined);
    else if (r.status === "mismatched") {
      action.attempt.confirmed = r.confirmed ?? action.attempt.confirmed;
      books.move(action, "disputed", r, r.code ?? "mismatched");
    } else succeed(books, action, r);
  });
  if (action.state !== state) action.revision = r.hash;
}

export function dispatch(books: Books, r: Entry): void {
  const action = actionOf(books, r);
  const claimed = books.claims.get(r.authorization!);
  if (claimed?.rerun && claimed.action === action) return;
  const { attempt } = action;
  const { id, digest, expires } = r.dispatch!;
  need(action.stateAt(r.time) === "pending" && attempt.receipt.hash === r.authorization, "bad_dispatch", "the attempt is not pending");
  need(action.dispatch?.id !== id || action.dispatch.digest !== digest, "repeated", "the log already holds this dispatch");
  need(!attempt.dispatched && !action.inFlight(r.time), "bad_dispatch", "the attempt has had a dispatch, or an earlier one can still settle");
  Object.assign(attempt, { dispatched: true, canSettle: !!expires });
  Object.assign(action, { dispatch: r.dispatch, revision: r.hash });
}

export function rerun(books: Books, r: Entry): void {
  const action = actionOf(books, r);
  need(books.trial && action.state !== "failed", "bad_attempt", "only a trial log reruns an action, and never a failed one");
  books.claims.set(r.hash, { action, outcomes: [], rerun: "open" });
  action.openReruns++;
}

/** A delivery, a clearing or a cosignature. */
export function note(books: Books, r: Entry): void {
  const action = actionOf(books, r);
  const { kind, order_id, delivery_id, provider_id, confirmed, outcome, role } = r;
  const key = r.endorsement?.key;
  const report = action.reports.find(({ hash }) => hash === outcome);
  need(!key || (report && !books.keys.includes(key)), "bad_endorsement", "the cosignature is the log's own, or of no recent report on the action");
  const said = canonical({ kind, order_id, delivery_id, provider_id, confirmed, outcome, role, key });
  action.notes ??= new Set();
  need(!action.notes.has(said), "repeated", `the log already holds this ${kind}`);
  need(action.notes.add(said).size <= 1000, "too_large", "the action has more than 1,000 deliveries, clearings and cosignatures");
  const vouches = key && books.trusted.cosigner.has(key) && action.state === "succeeded" && ["succeeded", "matched"].includes(report!.status);
  if (vouches) books.change(action, () => (action.attempt.vouched = true));
}
