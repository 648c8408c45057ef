// The recipe in docs/agents/frameworks.md, on the real SDK with a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent, Runner, RunState, setTracingDisabled, tool, Usage } from "@openai/agents";
import { current } from "counterfoil";
import { z } from "zod";
import { intent, open } from "./desk.js";

setTracingDisabled(true);

test("one saved run, resumed twice, charges once", async (t) => {
  const { log } = await open(t);
  const charges = [];
  const pay = log.guard(
    ({ invoice, cents }) => intent({ scope: invoice, id: invoice, payment: { amount: cents, currency: "USD" } }),
    () => charges.push(current().idempotencyKey) && "paid",
  );
  const call = { type: "function_call", callId: "a", name: "pay", arguments: '{"invoice":"1","cents":4200}', status: "completed" };
  const done = { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: "done" }] };
  const script = [call];
  const model = { getResponse: async () => ({ usage: new Usage(), output: [script.shift() ?? done] }) };
  const parameters = z.object({ invoice: z.string(), cents: z.number() });
  const tools = [tool({ name: "pay", description: "Pays.", parameters, needsApproval: true, execute: pay })];
  const [agent, runner] = [new Agent({ name: "billing", model, tools }), new Runner({ tracingDisabled: true })];

  const saved = (await runner.run(agent, "pay")).state.toString();
  for (let i = 0; i < 2; i++) {
    const state = await RunState.fromString(agent, saved);
    state.approve(state.getInterruptions()[0]);
    const { newItems } = await runner.run(agent, state);
    assert.equal(newItems.find((item) => item.type === "tool_call_output_item").output, "paid");
  }
  assert.equal(charges.length, 1);
});
