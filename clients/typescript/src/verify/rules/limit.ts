// What is left of a mandate: docs/spec/lifecycle.md, "Accounts" and "Limits".
import { need } from "../fault.js";
import type { Entry, Limits, Period } from "../members.js";
import type { Action } from "./action.js";
import { entry, type Books } from "./books.js";
import { Account, type Mandate } from "./mandate.js";
import { least, most } from "./sum.js";

const hour = 3_600_000;
const day = 24 * hour;
const sinceMonday = (time: Date): number => +time + 3 * day;
const months = (time: Date): number => 12 * time.getUTCFullYear() + time.getUTCMonth();
const periods: Record<Period, (time: Date) => number> = {
  hour: (time) => +time / hour,
  day: (time) => +time / day,
  week: (time) => sinceMonday(time) / (7 * day),
  fortnight: (time) => sinceMonday(time) / (14 * day),
  month: months,
  quarter: (time) => months(time) / 3,
  year: (time) => time.getUTCFullYear(),
};

/** The mandate's account and, if it has a period, that of the period in which `time` falls. */
export function accountsAt(m: Mandate, time: string): [Account, Account] | [Account] {
  const { period } = m.terms;
  if (!period) return [m.account];
  return [m.account, entry(m.periods, `${period} ${Math.floor(periods[period](new Date(time)))}`, () => new Account())];
}

/** The mandate's limits after the tiers that its agent has reached, and the score of the highest. */
export function limitsOf(books: Books, { terms }: Mandate): Limits & { score?: number } {
  const score = books.agent(terms.agent_id).scores.get(terms.currency ?? "")?.value ?? 0;
  return (terms.tiers ?? []).filter((tier) => tier.score <= score).reduce<Limits>((limits, tier) => ({ ...limits, ...tier }), terms);
}

/** Tests a claim against each mandate of a line, and gives what it may pay. `caps` are the sums in issuers' verdicts. */
export function allowance(books: Books, line: Mandate[], claim: Entry, own: Action | undefined, caps: bigint[]): bigint {
  const { payment } = claim.intent!;
  const asked = own?.authorized ? own.amount : BigInt(payment?.amount ?? 0);
  let allowed = caps.reduce(least, asked);
  let floor = 0n;
  for (const m of line) {
    const { uses = Infinity, max_open = Infinity, period_uses = Infinity, min_amount = "0" } = m.terms;
    const [account, period = new Account()] = accountsAt(m, claim.time);
    need(account.uses < uses && account.open < max_open && period.uses < period_uses, "over_limit", `the mandate ${m.terms.id} has no use left`);
    const { max_amount, budget, period_budget } = limitsOf(books, m);
    for (const [limit, drawn] of [[max_amount, 0n], [budget, account.drawn], [period_budget, period.drawn]] as const) {
      if (limit) allowed = least(allowed, most(0n, BigInt(limit) - drawn));
    }
    floor = most(floor, BigInt(min_amount));
  }
  const clamped = payment?.up_to && !own?.authorized && allowed >= 1n;
  need((allowed === asked || clamped) && allowed >= floor, "over_limit", "the amount is outside what the mandate has room for");
  return allowed;
}
