// The re-planned duplicate: docs/spec/version-2.md, "Look-alikes".
import type { Entry, Field } from "../members.js";
import type { Action } from "./action.js";
import type { Books } from "./books.js";
import type { Mandate } from "./mandate.js";
import { least, most } from "./sum.js";

const fields: Record<Field, (r: Entry) => string | undefined> = {
  payee: (r) => r.intent!.payment!.payee,
  scope: (r) => r.intent!.scope,
  task: (r) => r.context?.task,
};

/** Reports whether a claim to pay `amount` looks like another action that the mandate watches. */
export function looksAlike(books: Books, m: Mandate, claim: Entry, own: Action | undefined, amount: bigint): boolean {
  const { hold_similar_ms, similar_by, similar_margin } = m.terms;
  const { payment, reverses } = claim.intent!;
  if (!hold_similar_ms || !payment) return false;
  for (const other of m.watched) {
    const watch = other.attempt.watches.find(({ mandate }) => mandate === m)!;
    const age = other.open ? 0 : books.steady - other.steady;
    // Steady time never steps back, so only a change to the action can make it count again, and that puts it back.
    if (age >= watch.ms) m.watched.delete(other);
    if (age >= Math.min(watch.ms, hold_similar_ms) || other === own || other.ref === reverses || other.intent.payment!.currency !== payment.currency) continue;
    const agrees = (field: Field): boolean => {
      const [ours, theirs] = [claim, other.attempt.receipt].map(fields[field]);
      return watch.by.includes(field) && (!ours || !theirs || ours === theirs);
    };
    const larger = most(amount, other.amount);
    if (similar_by!.some(agrees) && 100n * (larger - least(amount, other.amount)) <= BigInt(similar_margin!) * larger) return true;
  }
  return false;
}
