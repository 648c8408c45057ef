// The members that the verifier reads, as types. shape.ts has checked them before any other file sees a receipt.

export type Payment = { amount: string; currency: string; provider?: string; payee?: string; payer?: string; up_to?: true };
export type Intent = { agent_id: string; action_type: string; scope: string; id?: string; args_digest?: string; payment?: Payment; reverses?: string };
export type Preimage = Record<"action_type" | "agent_id" | "scope" | "timestamp", string>;
export type Confirmed = Partial<Record<"amount" | "currency", string>>;
export type Version = { mandate_id: string; version: number };
export type Grant = Version & { reason: string; amount?: string; tier?: number; approval?: string; ancestors?: Version[]; other_approvals?: string[] };
export type Issuer = { id: string; keys: string[]; subject?: string };
export type Limits = Partial<Record<"max_amount" | "budget" | "period_budget" | "approve_above", string>>;
export type Period = "hour" | "day" | "week" | "fortnight" | "month" | "quarter" | "year";
export type Field = "payee" | "scope" | "task";

export type Terms = Limits
  & Partial<Record<"task" | "currency" | "starts" | "expires" | "min_amount" | "parent" | "similar_margin", string>>
  & Partial<Record<"action_types" | "scopes" | "payees" | "payers" | "providers" | "approvers" | "delegates", string[]>>
  & Partial<Record<"uses" | "max_open" | "period_uses" | "hold_similar_ms" | "approvals", number>>
  & Partial<Record<"approve_all" | "approve_after_dispute" | "may_delegate", true>>
  & { id: string; agent_id: string; version: number; period?: Period; issuer?: Issuer; tiers?: (Limits & { score: number })[]; similar_by?: Field[] };

type Strings =
  | "name" | "key" | "lost" | "action_ref" | "idempotency_key" | "expires" | "admission" | "answer" | "blocked_by" | "authorization" | "saw"
  | "status" | "provider_id" | "result_digest" | "code" | "order_id" | "delivery_id" | "outcome" | "role" | "request" | "control" | "target"
  | "agent_id" | "by_agent" | "secret_digest" | "actor";

/** Times are kept as they are spelled, and so compare as strings. */
export type Receipt = Partial<Record<Strings, string>> & {
  kind: string; seq: number; prev: string; time: string;
  watch?: true; tagged?: true; attempt?: number; intent?: Intent; preimage?: Preimage; context?: Record<string, string>;
  grant?: Grant; mandate?: Terms; confirmed?: Confirmed;
  dispatch?: { id: string; digest: string; expires?: string };
  lookup?: { provider: string; started: string; wait_seconds?: number };
  anchor?: { checkpoint: string };
  endorsement?: { key: string; sig: string };
  agent_signature?: { key: string; sig: string; log: string; named?: true };
};

/** A receipt with its hash. */
export type Entry = Receipt & { hash: string };
