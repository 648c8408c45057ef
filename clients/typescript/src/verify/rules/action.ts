// An action as its receipts have left it: docs/spec/lifecycle.md, "States" and "Confirmed figures".
import type { Confirmed, Entry, Field, Intent, Receipt } from "../members.js";
import type { Account, Mandate } from "./mandate.js";

export type State = "pending" | "succeeded" | "failed" | "unknown" | "disputed";
/** The look-alike terms that a mandate had when it granted an attempt. */
export type Watch = { mandate: Mandate; ms: number; by: Field[] };

/** What an authorization or a presumption starts. The next one replaces all of it. */
export type Attempt = {
  receipt: Entry;
  accounts: Account[];
  watches: Watch[];
  ancestors: Mandate[];
  providerId?: string;
  confirmed?: Confirmed;
} & Partial<Record<"reported" | "declined" | "dispatched" | "canSettle" | "matched" | "vouched", boolean>>;

/** The actions of one agent under one id. */
export type Siblings = { latest?: Action; earlier: Set<Action> };

export class Action {
  /** As the last receipt left it. Read it with stateAt, since a lease can end with no receipt. */
  state: State = "failed";
  /** The receipt that gave it that state, and that receipt's steady time. */
  since: Entry;
  steady = 0;
  /** Why it is disputed. */
  cause?: string;
  attempt: Attempt;
  amount: bigint;
  revision = "";
  declines = 0;
  openReruns = 0;
  /** The seq of its last attempt or operator's `failed`. */
  checked = -1;
  authorized = false;
  everDisputed = false;
  reversed = false;
  dispatch?: Receipt["dispatch"];
  /** The outcomes and findings that can still be cosigned. */
  reports: { hash: string; status: string }[] = [];
  /** What its deliveries, clearings and cosignatures have said. */
  notes?: Set<string>;
  readonly ref: string;
  readonly intent: Intent;

  constructor(first: Entry, readonly siblings: Siblings) {
    this.ref = first.action_ref!;
    this.intent = first.intent!;
    this.amount = BigInt(this.intent.payment?.amount ?? 0);
    this.since = first;
    this.attempt = { receipt: first, accounts: [], watches: [], ancestors: [] };
  }

  stateAt(time: string): State {
    return this.state === "pending" && time >= this.attempt.receipt.expires! ? "unknown" : this.state;
  }

  get open(): boolean {
    return this.state !== "succeeded" && this.state !== "failed";
  }

  get task(): string | undefined {
    return this.attempt.receipt.context?.task;
  }

  get witnessed(): boolean {
    return !!(this.attempt.matched || this.attempt.vouched);
  }

  get paid(): bigint {
    return this.paidIf(this.attempt.confirmed);
  }

  paidIf(confirmed: Confirmed | undefined): bigint {
    const { payment } = this.intent;
    return payment && confirmed?.amount && (confirmed.currency ?? payment.currency) === payment.currency ? BigInt(confirmed.amount) : this.amount;
  }

  inFlight(time: string): boolean {
    return time < (this.dispatch?.expires ?? "");
  }

  addReport({ hash, status }: Entry): void {
    this.reports = [...this.reports.slice(-15), { hash, status: status! }];
  }
}

/** The actions under an id that have not failed, but for `own`. */
export function liveSiblings({ latest, earlier }: Siblings, own: Action | undefined): Action[] {
  return [...new Set(latest ? [latest, ...earlier] : [])].filter((other) => other !== own && other.state !== "failed");
}
