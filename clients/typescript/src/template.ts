// What a tool's rule makes of a call, worked out here so that the agent signs no other action than that.

import type { Members } from "./answer.js";
import { currency } from "./endorsement.js";
import { filled } from "./signature.js";
import { canonical } from "./verify/json.js";

// The ids that the guard gives a call that always runs, and a repeat.
const guardsId = /^(|call:\w+|repeat:[0-9a-f]{64}|[0-9a-f]{32}#repeat-\d+)$/;

const member = (value: unknown, name: string): unknown => (Object.hasOwn(Object(value), name) ? (value as Members)[name] : undefined);

export class Templates {
  readonly #call: Members;
  readonly #tool: string;
  readonly #rule: Members;

  constructor(call: Members) {
    this.#call = call;
    this.#tool = String(member(call.tool, "name"));
    const rules = call.rules === "stripe" ? {} : member(JSON.parse(String(call.rules)), "tools");
    this.#rule = (member(rules, this.#tool) ?? member(rules, "*") ?? {}) as Members;
  }

  /** Returns the context and the mandate that are claimed. */
  circumstances(): Members {
    const ruled = filled({ tool: this.#tool, task: this.#fill(this.#rule.task) });
    return { context: { ...filled(this.#call.context), ...ruled }, mandate_id: this.#fill(this.#rule.mandate) || this.#call.mandate_id };
  }

  /** The digest of the arguments is the service's word. So are Stripe's scope and payment, which its rail reads. */
  couldName(asked: Members): boolean {
    const [call, rule] = [this.#call, this.#rule];
    const own: Members = {
      agent_id: call.agent_id || asked.agent_id,
      action_type: this.#fill(rule.type) || this.#tool,
      scope: this.#fill(rule.scope) || call.scope,
      payment: rule.payment && this.#payment(rule.payment as Members),
      id: asked.id,
      args_digest: asked.args_digest,
    };
    if (call.rules === "stripe") {
      Object.assign(own, { scope: asked.scope, payment: asked.payment });
      if (this.#tool === "stripe_api_write" && asked.action_type === "create_refund") own.action_type = "create_refund";
    }
    const [id, named] = [String(asked.id ?? ""), this.#fill(rule.id)];
    const idFits = named ? [id, id.replace(/#repeat-\d+$/, "")].includes(named) : guardsId.test(id);
    return idFits && canonical(asked) === canonical(filled(own));
  }

  #payment(rule: Members): Members {
    const [written = "", code, payee, payer, provider] = ["amount", "currency", "payee", "payer", "provider"].map((name) => this.#fill(rule[name]));
    const [whole = "", fraction = ""] = written.split(".");
    const amount = (whole + fraction.replace(/0+$/, "").padEnd(Number(rule.decimals ?? 0), "0")).replace(/^0+/, "") || "0";
    return filled({ amount, currency: currency(code), payee, payer, provider, up_to: rule.up_to });
  }

  #fill(template: unknown): string {
    return String(template ?? "").replace(/\{([^{}]+)\}/g, (_, path: string) => {
      let [value, schema] = [this.#call.arguments, member(this.#call.tool, "inputSchema")];
      for (const name of path.split(".")) {
        schema = member(member(schema, "properties"), name);
        value = member(value, name) ?? member(schema, "default");
      }
      return String(value);
    });
  }
}
