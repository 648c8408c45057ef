// A function of the caller's that reads a provider's records, and so ends an unknown action.
// It only gathers evidence. The service judges that by the reconciler's rules.

import { type Members, snakeCased } from "./answer.js";
import { Invalid } from "./error.js";
import { describe } from "./failure.js";
import { minorUnits } from "./intent.js";
import { type Action, read, type Reconciled, type State } from "./record.js";
import { route, type Service } from "./service.js";
import { plain } from "./value.js";
import { warn } from "./warning.js";

/** Asks what the provider holds for an action, in any of its attempts. */
export interface Query {
  action: Action;
  /** Match on this or on `action.actionRef`. After a restore of the log, only this is the same. */
  firstKey: string;
  /** The earliest that a request can have been sent, in RFC 3339. */
  since: string;
  amount?: string;
}

/** One payment, or other effect, as the provider holds it. Amounts are in minor units. */
export interface ProviderRecord {
  id: string;
  state: "succeeded" | "pending" | "failed";
  amount?: number | bigint | string;
  currency?: string;
  payee?: string;
  fee?: number | bigint | string;
  refunded?: number | bigint | string;
  /** The provider's own word. */
  providerStatus?: string;
  /** A second id of the same payment. */
  alias?: string;
  cleared?: boolean;
  /** A short code for a fault that only the provider can see. It makes the action disputed. */
  mismatch?: string;
}

/** The records that match, with the provider's clock. Only with that can a payment be called missing. */
export interface Evidence {
  records: ProviderRecord[];
  /** The provider's own time at the start of the lookup. Its HTTP Date header will do, once parsed. */
  time: Date;
}

/** How to look up the payments that name this provider. */
export interface Provider {
  name: string;
  /** Returns every record that matches. None at all says that there is certainly none, so throw on any error. */
  find(query: Query): Evidence | ProviderRecord[] | PromiseLike<Evidence | ProviderRecord[]>;
  /** How long after the lease a request can still take effect. The default is 15 minutes. */
  flightTimeMs?: number;
  /** How long an effect can then take to show. The default is a minute. */
  lookupLagMs?: number;
  /** How long the provider keeps an idempotency key; 0 if it has none. The default is 24 hours. */
  keyLifetimeMs?: number;
}

export class Lookups {
  readonly #service: Service;
  readonly #providers: readonly Provider[];

  constructor(service: Service, providers: readonly Provider[]) {
    if (new Set(providers.map(({ name }) => name.toLowerCase())).size < providers.length) throw new Invalid("two providers have one name");
    this.#service = service;
    this.#providers = providers;
  }

  /** Looks again before the retry of an action found missing, which may have landed since. It may refuse it. */
  async before(identity: Members): Promise<Members | undefined> {
    const action = this.#provider(identity) && (await this.#service.obstacle(identity));
    if (action?.state !== "failed" || action.code !== "missing") return undefined;
    const result = await this.look(String(action.action_ref));
    if (result?.action.state !== "failed" || result.next === "retry") return undefined;
    return { status: "UNKNOWN", action_ref: action.action_ref, code: result.code, reason: result.reason };
  }

  /** Looks up an action if it is open, and says whether that has ended it. */
  async ends(ref: string): Promise<boolean> {
    const result = await this.look(ref, ["pending", "unknown"]);
    // The claim's own answer does not say so.
    if (result?.code === "lookup_failed") warn(`the lookup of action ${ref} failed: ${result.reason}`);
    const state = result?.action.state;
    return state === "succeeded" || state === "failed";
  }

  /** Returns what came of it, or nothing if no provider given can have the action. */
  async look(ref: string, only?: State[]): Promise<Reconciled | undefined> {
    if (this.#providers.length === 0) return undefined;
    const query = read<Query>(await this.#service.get(route(["actions", ref, "query"])));
    const { revision, state, intent } = query.action;
    const provider = this.#provider(intent);
    if (!provider || (only && !only.includes(state))) return undefined;
    const began = performance.now();
    let evidence: Members;
    try {
      evidence = membersOf(await provider.find(query));
    } catch (error) {
      evidence = { error: describe(error) };
    }
    const { name, flightTimeMs, lookupLagMs, keyLifetimeMs } = provider;
    const about = snakeCased({ provider: name, revision, flightTimeMs, lookupLagMs, keyLifetimeMs, tookMs: Math.ceil(performance.now() - began) });
    const result = await this.#service.post(route(["actions", ref, "evidence"]), { ...evidence, ...about, signs: this.#service.signs || undefined });
    return read(result.due ? await this.#settle(result, evidence.records as Members[] | undefined, name) : result);
  }

  /** Records the verdict as the agent's signed outcome, as far as the agent's own records bear it out. */
  async #settle({ due, ...result }: Members, records: Members[] | undefined, name: string): Promise<Members> {
    const found = records?.filter(({ state }) => state !== "failed");
    const paid = found?.find(({ state, id }) => state === "succeeded" && id === result.provider_id);
    const outcome: Members = { status: due, reason: `the agent looked it up at ${name}` };
    if (due === "succeeded" && paid) {
      const { id, amount, currency, payee, fee } = paid;
      Object.assign(outcome, { provider_id: id, confirmed: { amount, currency, payee, fee } });
    } else if (due === "failed" && found?.length === 0) outcome.code = "missing";
    else return { ...result, next: "stop" };
    const action = await this.#service.settle(String((result.action as Members).claim), outcome);
    return { ...result, action, next: action.state === due ? result.next : "stop" };
  }

  /** Absence from one of several providers would prove nothing, so an action that names none needs a lone one. */
  #provider(intent: object): Provider | undefined {
    const named = (intent as Action["intent"]).payment?.provider?.toLowerCase();
    const fitting = this.#providers.filter(({ name }) => !named || name.toLowerCase() === named);
    return fitting.length === 1 ? fitting[0] : undefined;
  }
}

function membersOf(found: Evidence | ProviderRecord[]): Members {
  const { records, time } = Array.isArray(found) ? { records: found, time: undefined } : found;
  const spelled = records.map((record) => {
    const members = snakeCased(record);
    for (const name of ["amount", "fee", "refunded"]) if (name in members) members[name] = minorUnits(members[name], name);
    return members;
  });
  return { records: plain(spelled, "records"), time: time?.toISOString() };
}
