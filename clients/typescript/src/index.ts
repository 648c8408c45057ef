/** Let an agent take an irreversible action once, and prove what happened. */

export type { Answer, Limit, Status } from "./answer.js";
export { type Attempt, type Confirmation, current } from "./attempt.js";
export type { Handling } from "./call.js";
export type { Signer } from "./endorsement.js";
export {
  Conflict,
  CounterfoilError,
  Declined,
  Denied,
  Failed,
  Invalid,
  NotFound,
  Pending,
  Refusal,
  Reversed,
  Skip,
  Unavailable,
  Unknown,
} from "./error.js";
export type { Context, Intent, Payment } from "./intent.js";
export { Log } from "./log.js";
export type { Evidence, Provider, ProviderRecord, Query } from "./provider.js";
export type { Filter } from "./reading.js";
export type { Account, Action, Ledger, Mandate, Reconciled, Request, State, TrackRecord } from "./record.js";
export type { Options } from "./service.js";
export type { Decision, Outcome } from "./writing.js";
