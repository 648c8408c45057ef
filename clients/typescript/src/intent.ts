import { type Members, snakeCased } from "./answer.js";
import { Invalid } from "./error.js";
import { isPlainObject, plain } from "./value.js";

/** The money that an action moves. */
export interface Payment {
  /** In whole minor units: 4200 is $42.00. */
  amount: number | bigint | string;
  currency: string;
  provider?: string;
  payee?: string;
  payer?: string;
  /** Lets a mandate clamp the amount to what is left. Pay the attempt's `amount`. */
  upTo?: boolean;
}

/** What led to a claim. It is signed, but may change between retries. */
export interface Context {
  /** The run or job. It also widens the pause. */
  task?: string;
  step?: string;
  event?: string;
  inputsDigest?: string;
  tool?: string;
  toolVersion?: string;
  operation?: string;
  policy?: string;
  policyVersion?: string;
}

/** Two calls are the same action when the members from `agent` to `reverses` are equal. */
export interface Intent {
  agent: string;
  /** What it does, such as "payment.send". */
  type: string;
  /** The thing acted on, such as "invoice:1042". */
  scope: string;
  /** Your own name for the action. To repeat an action on purpose, give it a new one. */
  id?: string;
  /** The arguments that count. Left out, all those of a guarded function count; null means none. */
  args?: unknown;
  payment?: Payment;
  /** The actionRef of the action that this one refunds or undoes, or that payment's provider id. */
  reverses?: string;

  context?: Context;
  reason?: string;
  /** The one to draw on, where several cover the action. */
  mandate?: string;
  /** The signed verdict that a mandate with an issuer asks for. */
  admission?: string;
  /** How long to go on asking while the action is pending or awaits approval. */
  waitMs?: number;
  /** The time allowed for sending. The default is five minutes. */
  leaseMs?: number;
  /** Promises that the attempt's actionRef and firstKey go in the provider's metadata. */
  tagged?: boolean;
  /** Only for a caller who needs the same actionRef as another implementation. */
  timestamp?: string;
  /** How long after a caller was given its success the same intent is a new action. Left out, never. */
  repeatAfterMs?: number;
}

/** An intent that has been checked and copied. */
export interface Request {
  /** The members of the claim that make it the action that it is. */
  identity: Members;
  circumstances: Members;
  waitMs: number;
  leaseMs: number;
}

export function request(intent: Intent): Request {
  const { agent, type, scope, id, args, payment, reverses, ...rest } = intent;
  const { context, reason, mandate, admission, waitMs = 0, leaseMs = 300_000, tagged, timestamp, repeatAfterMs, ...stray } = rest;
  for (const name in stray) throw new Invalid(`an intent has no member ${JSON.stringify(name)}`);
  if ("id" in intent && !id) throw new Invalid("id: it is empty; leave it out if the action has none");
  if (!(leaseMs >= 1 && waitMs >= 0)) {
    throw new Invalid("the lease must be a millisecond or more, and the wait must not be negative");
  }
  if (repeatAfterMs !== undefined && !(repeatAfterMs >= 1)) throw new Invalid("repeatAfterMs must be 1 or more; leave it out for never");
  const paid = payment && snakeCased({ ...payment, amount: minorUnits(payment.amount, "payment.amount") });
  const members = (given: object): Members => plain(snakeCased(given), "intent") as Members;
  const identity = members({ agentId: agent, actionType: type, scope, id, payment: paid, reverses });
  if ("args" in intent && args !== null) identity.args = plain(args, "args");
  const { policy, ...led } = context ?? {};
  const circumstances = members({
    context: snakeCased({ policyId: policy, ...led }),
    leaseMs: Math.round(leaseMs),
    mandateId: mandate,
    reason,
    admission,
    tagged,
    timestamp,
    repeatAfterMs: repeatAfterMs && Math.round(repeatAfterMs),
  });
  return { identity, circumstances, waitMs, leaseMs };
}

/** Makes a function's arguments count, unless the intent has chosen. A lone object stands for itself. */
export function counting(intent: Intent, args: unknown[]): Intent {
  if ("args" in intent) return intent;
  const given = args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1);
  return { ...intent, args: given.length === 1 && isPlainObject(given[0]) ? given[0] : given };
}

export function minorUnits(amount: unknown, path: string): string {
  if (typeof amount === "string" || typeof amount === "bigint" || Number.isSafeInteger(amount)) return String(amount);
  throw new Invalid(`${path}: give whole minor units as a safe integer, a bigint or a string, not ${String(amount)}`);
}
