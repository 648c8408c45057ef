// What the log holds. Amounts are strings of minor units, and times are in RFC 3339.

import { camelCased } from "./answer.js";
import type { Payment } from "./intent.js";
import { isPlainObject } from "./value.js";

export type State = "pending" | "succeeded" | "failed" | "unknown" | "disputed";

/** An intent as it was signed. */
interface SignedIntent {
  agentId: string;
  actionType: string;
  scope: string;
  id?: string;
  argsDigest?: string;
  payment?: Payment & { amount: string };
  reverses?: string;
}

/** The mandate that a claim draws on, and why. */
interface Grant {
  mandateId: string;
  version: number;
  reason: string;
  amount?: string;
}

/** An action as it stands. */
export interface Action {
  actionRef: string;
  state: State;
  intent: SignedIntent;
  seq: number;
  created: string;
  updated: string;
  /** It changes with each event, so that a finding is made only on the state that was seen. */
  revision: string;
  attempt: number;
  claim?: string;
  expires: string;
  idempotencyKey: string;
  task?: string;
  tagged?: boolean;
  grant?: Grant;
  providerId?: string;
  confirmed?: Record<string, string>;
  resultDigest?: string;
  code?: string;
  matched?: boolean;
  delivered?: string;
  cleared?: string;
  reversedBy?: string[];
  replays?: number;
  refusals?: number;
}

type Amount = number | bigint | string;

/** A grant of limits to one agent. docs/spec/format.md gives every member, in snake case. */
export interface Mandate {
  id?: string;
  version?: number;
  agentId: string;
  actionTypes?: string[];
  scopes?: string[];
  task?: string;
  payees?: string[];
  payers?: string[];
  providers?: string[];
  currency?: string;
  starts?: Date | string;
  expires?: Date | string;
  minAmount?: Amount;
  maxAmount?: Amount;
  budget?: Amount;
  uses?: number;
  maxOpen?: number;
  period?: "hour" | "day" | "week" | "fortnight" | "month" | "quarter" | "year";
  periodBudget?: Amount;
  periodUses?: number;
  /** Ed25519 public keys, in hex. */
  approvers?: string[];
  approveAbove?: Amount;
  approveAll?: boolean;
  approveAfterDispute?: boolean;
  approvals?: number;
  holdSimilarMs?: number;
  similarMargin?: string;
  similarBy?: ("payee" | "scope" | "task")[];
  parent?: string;
  mayDelegate?: boolean;
  delegates?: string[];
  issuer?: object;
  tiers?: object[];
}

/** A mandate, with what is spent, held and left. */
export interface Account {
  mandate: Mandate & { id: string; version: number };
  spent: string;
  held: string;
  left?: string;
  uses: number;
  open: number;
  periodUsed?: string;
  periodUses?: number;
  owner?: string;
  revoked?: boolean;
  /** From `issue`, for a child that an agent gave to a new sub-agent: what that one calls the service with. */
  token?: string;
}

/** A claim that waits for approval. */
export interface Request {
  request: string;
  fingerprint: string;
  time: string;
  intent: SignedIntent;
  grant: Grant;
  state: string;
}

/** What has come of an agent's actions. */
export interface TrackRecord {
  agentId: string;
  score: number;
  actions: number;
  succeeded: number;
  failed: number;
  disputes: number;
  replays: number;
  frozen?: boolean;
  totals?: Record<string, string | number>[];
}

/** What came of asking the provider about an action. */
export interface Reconciled {
  action: Action;
  verdict: "matched" | "missing" | "mismatched" | "unknown";
  /** What a run that comes to this step should do. */
  next: "replay" | "retry" | "wait" | "stop";
  recorded: boolean;
  code?: string;
  reason?: string;
  provider?: string;
  providerId?: string;
  providerStatus?: string;
}

/** One action of a task. */
interface Entry {
  actionRef: string;
  state: State;
  agentId: string;
  actionType: string;
  scope: string;
  created: string;
  text: string;
  id?: string;
  amount?: string;
  currency?: string;
  payee?: string;
  providerId?: string;
  reverses?: string;
  reversedAmount?: string;
}

/** What a task has done. The text is for a model; the lists are for a program, oldest first. */
export interface Ledger {
  task: string;
  text: string;
  done: Entry[];
  open: Entry[];
  failed: Entry[];
  reversed: Entry[];
  /** Whether older actions that have ended were left out. */
  more?: boolean;
}

/** Renames a reply's members at every depth. None of these replies has a name that a caller chose. */
export function read<T>(reply: unknown): T {
  if (Array.isArray(reply)) return reply.map(read) as T;
  if (!isPlainObject(reply)) return reply as T;
  return Object.fromEntries(Object.entries(camelCased(reply)).map(([name, value]) => [name, read(value)])) as T;
}
