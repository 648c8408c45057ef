/** Let an agent take an irreversible action once, and prove what happened. */

export type { Answer, Limit, Status } from "./answer.js";
export { type Attempt, type Confirmation, current } from "./attempt.js";
export type { Handling } from "./call.js";
export {
  Conflict,
  CounterfoilError,
  Declined,
  Denied,
  Failed,
  Invalid,
  Pending,
  Refusal,
  Skip,
  Unavailable,
  Unknown,
} from "./error.js";
export type { Context, Intent, Payment } from "./intent.js";
export { Log } from "./log.js";
export type { Options } from "./service.js";
