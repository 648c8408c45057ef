// Three tools under rules.json, for each framework that guards a whole set.

import { z } from "zod";

export const rules = new URL("rules.json", import.meta.url);
export const pay = (id, args) => ({ name: "pay", id, args: { invoice: "1", cents: 4200, ...args } });
export const to = (name, id, args) => ({ name, id, args: { to: "ann", ...args } });

/** `ran` gets what the tools did, and `pay` throws each of `errors` in turn. */
export function toolset() {
  const [ran, errors] = [[], []];
  const addressed = z.strictObject({ to: z.string() });
  const tools = {
    pay: {
      schema: z.object({ invoice: z.string(), cents: z.number().int(), memo: z.string().default(""), key: z.string().optional() }),
      run: async ({ cents, key }) => (ran.push([cents, key]) && errors.length > 0 ? Promise.reject(errors.shift()) : { id: `t${ran.length}` }),
    },
    mail: { schema: addressed, run: async ({ to }) => ran.push(to) && "sent" },
    search: { schema: addressed, run: async () => ran.push("search") && "found" },
  };
  return { ran, errors, tools: Object.entries(tools) };
}
