// The members and types of each kind of receipt, as docs/spec/format.md and docs/spec/version-2.md tabulate them.
import { isHex, utf8 } from "./crypto.js";
import { need } from "./fault.js";
import { isObject, type Json, type Members } from "./json.js";

/** Says whether a value has a type. */
type Type = ((value: Json) => boolean) & { members?: Table };
/** A name that ends in "!" is required. */
type Table = Record<string, Type>;

const bare = (name: string): string => name.replace("!", "");
const all = (names: string, type: Type): Table => Object.fromEntries(names.split(" ").map((name) => [name, type]));
const anyString: Type = (v) => typeof v === "string";
const string: Type = (v) => anyString(v) && v !== "";
const text: Type = (v) => string(v) && utf8(v as string).length <= 4096;
const matching = (pattern: RegExp): Type => (v) => text(v) && pattern.test(v as string);
const oneOf = (words: string): Type => (v) => words.split(" ").includes(v as string);
const upTo = (most: number): Type => (v) => Number.isInteger(v) && (v as number) > 0 && (v as number) <= most;
const list = (type: Type): Type => (v) => Array.isArray(v) && v.length > 0 && v.every(type);
const integer = upTo(Number.MAX_SAFE_INTEGER);
const count = upTo(2 ** 31 - 1);
const hex: Type = isHex;
const yes: Type = (v) => v === true;
const amount = matching(/^(0|[1-9][0-9]*)$/);
const currency: Type = (v) => text(v) && (!/^[a-zA-Z]{3}$/.test(v as string) || /^[A-Z]{3}$/.test(v as string));
export const isName = matching(/^[^+\p{Cc}\p{White_Space}]+$/u);
export const isTimestamp: Type = (v) => typeof v === "string" && /^\d{4}-/.test(v) && new Date(v).toJSON() === v;
const time: Type = (v) => isTimestamp(v) && (v as string) >= "1970";

const misfit = (table: Table, v: Members): string | undefined =>
  Object.keys(table).find((name) => (v[bare(name)] === undefined ? name.endsWith("!") : !table[name]!(v[bare(name)]!)));
const defines = (table: Table, name: string): boolean => Object.hasOwn(table, `${name}!`) || (Object.hasOwn(table, name) && !name.endsWith("!"));
const open = (members: Table): Type => Object.assign((v: Json) => isObject(v) && Object.keys(v).length > 0 && !misfit(members, v), { members });
const closed = (members: Table): Type => (v) => open(members)(v) && Object.keys(v!).every((name) => defines(members, name));

export const isIntent = closed({
  ...all("agent_id! action_type! scope! id", text), ...all("args_digest reverses", hex),
  payment: closed({ "amount!": amount, "currency!": currency, ...all("provider payee payer", text), up_to: yes }),
});
const context = open({ ...all("task step event tool tool_version operation policy_id policy_version", text), inputs_digest: hex });
const grantMembers = { ...all("mandate_id! reason!", text), ...all("version! tier", integer), amount, approval: hex };
const grant = closed(grantMembers);
const confirmed = open({ ...all("amount converted_amount fee", amount), ...all("currency converted_currency", currency), ...all("payee payment_hash", text), time });
const tierAmounts = "max_amount budget period_budget approve_above";
const terms = {
  ...all("id! agent_id! task source", text), ...all("version! uses max_open period_uses", integer),
  ...all("action_types scopes payees payers providers", list(text)), currency, ...all("starts expires", time),
  ...all(`min_amount ${tierAmounts}`, amount), period: oneOf("hour day week fortnight month quarter year"),
  approvers: list(hex), ...all("approve_all approve_after_dispute", yes),
  issuer: closed({ "id!": text, "keys!": list(hex), subject: text }), tiers: list(closed({ "score!": upTo(100), ...all(tierAmounts, amount) })),
};
const endorsement = closed(all("key! sig!", anyString));
const endorsed = { "name!": isName, "endorsement!": endorsement };
const about = { "action_ref!": hex };
const reason = { reason_digest: hex };
const attempt = {
  ...about, ...reason, "intent!": isIntent, "preimage!": closed(all("action_type! agent_id! scope! timestamp!", anyString)),
  "attempt!": integer, "expires!": time, "idempotency_key!": string, context, tagged: yes, grant,
};
const report = { ...about, ...reason, ...all("provider_id code", text), confirmed, result_digest: hex, result_omitted: yes };
const delivery = { ...about, ...reason, ...all("order_id delivery_id", text) };
const common = { "v!": integer, "kind!": string, "seq!": (v: Json) => v === 0 || integer(v), "prev!": hex, "time!": time, actor: text };

const answers = "PENDING UNKNOWN CONFLICT DENIED";
const limit = open({ ...all("mandate_id! name!", text), left: amount });

const version1: Record<string, Table> = {
  genesis: { "name!": isName, "key!": hex },
  authorization: { ...attempt, secret_digest: hex, admission: string },
  presumption: attempt,
  dispatch: { ...about, "authorization!": hex, "dispatch!": open({ "id!": text, "digest!": hex, expires: time }) },
  outcome: { ...report, "authorization!": hex, "status!": oneOf("succeeded failed declined unknown") },
  finding: { ...report, "saw!": hex, "status!": string, lookup: open({ ...all("provider! provider_status", text), "started!": time, wait_seconds: count }) },
  replay: { ...about, "count!": count, context },
  refusal: {
    "answer!": oneOf(answers), "code!": text, "intent!": isIntent, "count!": count,
    ...all("action_ref blocked_by", hex), context, limit,
  },
  delivery,
  clearing: { ...delivery, provider_id: text, confirmed },
  cosignature: { ...endorsed, ...about, "outcome!": hex, "role!": oneOf("counterparty reviewer") },
  erasure: { ...all("action_ref target", hex), code: text },
  mandate: { "mandate!": closed(terms), name: isName, endorsement, ...reason },
  request: { "intent!": isIntent, "grant!": grant, context, ...reason, admission: string },
  approval: { ...endorsed, ...all("request! target!", hex), "status!": oneOf("approved rejected"), "expires!": time, ...reason },
  control: { "control!": oneOf("revoke release freeze unfreeze trust distrust require waive seal lift"), target: text, role: oneOf("owner cosigner"), ...reason },
  rotation: { ...endorsed, "key!": hex },
  anchor: { "anchor!": open({ "type!": oneOf("witness rfc3161 evm"), ...all("checkpoint! token", string), ...all("target anchor_tx_hash account", text), ...all("chain_id block", integer) }) },
  restore: { name: isName, lost: string, ...reason },
};

const agent_signature = closed({ ...all("key! sig! log!", anyString), named: yes });
const grant2 = closed({ ...grantMembers, ancestors: list(closed({ "mandate_id!": text, "version!": integer })), other_approvals: list(hex) });
const terms2 = {
  ...terms, parent: text, may_delegate: yes, delegates: list(text), approvals: (v: Json) => v !== 1 && upTo(16)(v),
  hold_similar_ms: upTo(3_162_240_000_000), similar_margin: matching(/^([1-9]?[0-9]|100)$/), similar_by: list(oneOf("payee scope task")),
};
/** What version 2 adds to each kind, or puts in the place of version 1's. */
const version2: Record<string, Table> = {
  genesis: { watch: yes },
  authorization: { agent_signature, answer: oneOf(answers), code: text, blocked_by: hex, limit, grant: grant2 },
  presumption: { grant: grant2 },
  outcome: { agent_signature },
  request: { blocked_by: hex, "grant!": grant2 },
  control: { role: oneOf("owner cosigner agent"), ...all("agent_id by_agent", text) },
  mandate: { "mandate!": closed(terms2), by_agent: text, secret_digest: hex },
  rerun: { ...about, "answer!": oneOf(`${answers} SKIP`), "code!": text, context },
};

/** A version's table for each kind, and the top-level names that it defines for any. */
function define(...layers: Record<string, Table>[]): { kinds: Map<string, Table>; defined: Set<string> } {
  const kinds = new Map<string, Table>();
  for (const [kind, table] of layers.flatMap((layer) => Object.entries(layer))) kinds.set(kind, { ...common, ...kinds.get(kind), ...table });
  return { kinds, defined: new Set([...kinds.values()].flatMap((table) => Object.keys(table).map(bare))) };
}
const versions = [define(version1), define(version1, version2)];
const has = (v: Members, names: string): boolean => names.split(" ").some((name) => name in v);
const different = (values: Json | undefined): number => new Set(values as Json[] | undefined).size;

function termsAgree(m: Members): boolean {
  const tiers = (m.tiers ?? []) as Members[];
  return (has(m, "currency") || !has(m, `min_amount ${tierAmounts} payees payers providers tiers`)) && (!m.issuer || m.currency === "USD") &&
    has(m, "period") === has(m, "period_budget period_uses") &&
    (has(m, "approve_above approve_all approve_after_dispute") ? has(m, "approvers") : !m.approvers || has(m, "hold_similar_ms")) &&
    !m.hold_similar_ms === !m.similar_margin && !m.hold_similar_ms === !m.similar_by && different(m.similar_by) === ((m.similar_by as Json[] | undefined)?.length ?? 0) &&
    (!m.delegates || !!m.may_delegate) && (!m.approvals || (m.approvals as number) <= different(m.approvers)) &&
    (!m.starts || !m.expires || m.starts < m.expires) &&
    tiers.every((tier, i) => tier.score! > (tiers[i - 1]?.score ?? 0) && Object.keys(tier).every((name) => name === "score" || name in m));
}

function membersAgree(r: Members): boolean {
  if (r.result_omitted && !r.result_digest) return false;
  switch (r.kind) {
    case "authorization": return !r.answer === !r.code && (!!r.answer || !has(r, "blocked_by limit"));
    case "finding": return r.lookup ? oneOf("matched missing mismatched unknown")(r.status!) : oneOf("succeeded failed")(r.status!) && !!r.reason_digest;
    case "erasure": return !r.action_ref !== !r.target;
    case "mandate": return !r.name === !r.endorsement && termsAgree(r.mandate as Members) && (r.by_agent ? has(r.mandate as Members, "parent") && !r.endorsement : !r.secret_digest);
    case "rotation": return r.key === (r.endorsement as Members).key;
    case "restore": return !r.name === !r.lost;
    case "control":
      if (!!r.agent_id !== (r.role === "agent") || (r.by_agent && r.control !== "revoke")) return false;
      if (oneOf("trust distrust")(r.control!)) return isHex(r.target) && !!r.role;
      return !r.role && !!r.target === oneOf("revoke release freeze unfreeze")(r.control!);
    case "anchor": {
      const a = r.anchor as Members;
      return (a.type === "rfc3161") === !!a.token &&
        (a.type === "evm" ? !!(a.anchor_tx_hash && a.account && a.chain_id) : !has(a, "anchor_tx_hash account chain_id block"));
    }
    default: return true;
  }
}

const stray = (table: Table, r: Members): string | undefined => misfit(table, r) ?? Object.keys(r).find((name) => !defines(table, name));

/** Checks a receipt's members, and gives it without those that are unknown or count as absent. */
export function known(receipt: Members): Members {
  need(integer(receipt.v ?? null) && string(receipt.kind ?? null), "bad_receipt", "the receipt has no version or kind");
  const version = versions[(receipt.v as number) - 1];
  const table = version?.kinds.get(receipt.kind as string);
  need(version && table, "unsupported", "this verifier does not know the receipt's version or kind");
  const r = Object.fromEntries(Object.entries(receipt).filter(([name]) => version.defined.has(name)));
  for (const [name, type] of Object.entries({ context, confirmed })) {
    const members = isObject(r[name]) ? Object.entries(r[name]) : [];
    const kept = members.filter(([inner]) => defines(type.members!, inner));
    if (kept.length) r[name] = Object.fromEntries(kept);
    else if (members.length) delete r[name];
  }
  const wrong = stray(table, r);
  need(!wrong, "bad_receipt", `the member ${bare(wrong ?? "")} is missing, misplaced or of the wrong type`);
  need(membersAgree(r), "bad_receipt", "the receipt's members do not agree with one another");
  const older = versions[0]!.kinds.get(receipt.kind as string);
  need(receipt.v === 1 || !older || stray(older, r), "bad_receipt", "the receipt says version 2, and uses nothing of it");
  return r;
}
