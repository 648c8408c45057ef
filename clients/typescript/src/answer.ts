import { readResult } from "./result.js";

/** The answers to a claim. */
export const statuses = ["PROCEED", "SKIP", "PENDING", "UNKNOWN", "CONFLICT", "DENIED"] as const;
export type Status = (typeof statuses)[number];

/** The limit that denied a claim. */
export interface Limit {
  mandate: string;
  /** The member of the mandate, such as "budget". */
  name: string;
  /** An amount in minor units, or a count. */
  left?: string;
}

/** What the log said of an action. */
export interface Answer<T = unknown> {
  status: Status;
  actionRef?: string;
  idempotencyKey?: string;
  attempt?: number;
  /** What was authorized: the intent's amount, unless a mandate clamped it. */
  amount?: string;

  result?: T;
  /** False when the log holds no result, as after an operator's finding. */
  hasResult: boolean;
  providerId?: string;
  confirmed?: Record<string, string>;
  /** When the success was recorded, in RFC 3339. */
  settled?: string;

  code?: string;
  /** Why the claim may not proceed, in words meant for the agent. */
  reason?: string;
  /** Those that differ, in a conflict. */
  fields?: string[];
  blockedBy?: string;
  limit?: Limit;
  /** The approval that the claim awaits. */
  request?: string;

  firstKey?: string;
  /** When the lease ends, in RFC 3339. */
  expires?: string;
  /** With "SKIP": how much of the payment has been given back since, in minor units. */
  reversedAmount?: string;
  /** With "SKIP": the actions that have refunded or undone it. */
  reversedBy?: string[];
  /** From a trial log, with "PROCEED": what a real log would have answered. */
  would?: Status;
}

/** A JSON object, as the service sends or takes it. */
export type Members = Record<string, unknown>;

export function readAnswer(reply: Members): Answer {
  const { result_base64: stored, ...members } = reply;
  delete members.claim; // the guard alone settles it
  delete members.trial;
  const answer = camelCased(members);
  if (typeof stored === "string") answer.result = readResult(Buffer.from(stored, "base64"));
  if (answer.confirmed) answer.confirmed = camelCased(answer.confirmed as Members);
  if (answer.limit) {
    const { mandate_id: mandate, ...limit } = answer.limit as Members;
    answer.limit = { mandate, ...limit };
  }
  return { ...answer, status: reply.status as Status, hasResult: "result" in answer };
}

/** Whether a replayed action has been refunded or undone since. Its `reason` then says how far. */
export function isReversed(answer: Answer): boolean {
  return Boolean(answer.reversedAmount ?? answer.reversedBy?.length);
}

export function camelCased(members: Members): Members {
  const rename = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(members).map(([name, value]) => [rename(name), value]));
}

/** Renames members for the service, and leaves out those that say nothing. */
export function snakeCased(members: object): Members {
  const rename = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const present = Object.entries(members).filter(([, value]) => value !== undefined && value !== false);
  return Object.fromEntries(present.map(([name, value]) => [rename(name), value]));
}
