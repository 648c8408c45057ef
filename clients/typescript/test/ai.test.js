// The Vercel AI SDK, driven by a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { guardTools } from "counterfoil/ai";
import { z } from "zod";
import { intent, open, warningsOf } from "./desk.js";
import { pay, rules, to, toolset } from "./toolset.js";

/** Returns what the model was told of each call. */
async function run(tools, calls) {
  const doGenerate = async () => {
    const content = calls.splice(0, 1).map(({ name, id, args }) => ({ type: "tool-call", toolCallId: id, toolName: name, input: JSON.stringify(args) }));
    return { content, finishReason: { unified: content.length > 0 ? "tool-calls" : "stop" }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  };
  const model = new MockLanguageModelV3({ doGenerate });
  await generateText({ model, tools, prompt: "go", stopWhen: stepCountIs(20), abortSignal: new AbortController().signal });
  const results = model.doGenerateCalls.at(-1).prompt.filter(({ role }) => role === "tool");
  return results.map(({ content: [{ output }] }) => `${output.type} ${typeof output.value === "string" ? output.value : JSON.stringify(output.value)}`);
}

async function rig(t) {
  const [{ log }, { ran, errors, tools: set }] = [await open(t), toolset()];
  const tools = Object.fromEntries(set.map(([name, { schema, run }]) => [name, tool({ inputSchema: schema, execute: run })]));
  const guarded = await guardTools(log, tools, { agent: "billing", rules });
  return { log, ran, errors, tools: guarded };
}

test("a guarded function can be a tool's execute", async (t) => {
  const { log, receipts } = await open(t);
  let runs = 0;
  const execute = log.guard(() => intent(), ({ to }, { toolCallId }) => `${to} ${toolCallId} ${++runs}`);
  const said = await run({ mail: tool({ inputSchema: z.object({ to: z.string() }), execute }) }, [to("mail", "a"), to("mail", "b"), to("mail", "c", { to: "bob" })]);
  assert.deepEqual(said, ["text ann a 1", "text ann a 1", "text bob c 2"]);
  assert.equal((await receipts("authorization"))[0].context.event, "a");
});

test("one call guards a set of tools", async (t) => {
  const { tools, ran, log } = await rig(t);
  const calls = [pay("a"), pay("b", { memo: "again" }), pay("c", { cents: 4500 }), to("search", "d"), to("search", "e"), to("mail", "f"), to("mail", "g")];
  const said = await run(tools, calls);
  const paid = (await log.list({ type: "pay" }).next()).value;
  assert.deepEqual([ran, paid.providerId, said[0]], [[[4200, paid.idempotencyKey], "search", "search", "ann"], "t1", 'json {"id":"t1"}']);
  assert.match(said[1], /^text {"id":"t1"}\n\nCounterfoil: this is a replay/);
  assert.match(said[2], /^error-text .*CONFLICT/);

  const again = { counterfoil_repeat: said[6].match(/[\da-f]{64}/g).at(-1) };
  await run(tools, [to("mail", "h", again), to("mail", "i", again)]);
  assert.deepEqual(ran.slice(4), ["ann"]);
});

test("errors are sorted by the rules, and a mandate can lower the amount", async (t) => {
  const { tools, ran, errors, log } = await rig(t);
  await log.issue({ agentId: "billing", currency: "USD", budget: 3000 });
  errors.push(new Error("Rate limit hit"), new Error("504"));
  const said = await run(tools, [pay("a"), pay("b"), pay("c")]);
  assert.deepEqual([said.map((text) => /Rate limit|UNKNOWN/.exec(text)[0]), ran.map(([cents]) => cents)], [["Rate limit", "UNKNOWN", "UNKNOWN"], [3000, 3000]]);
});

test("a streaming tool runs to its end, on the types that its schema gives", async (t) => {
  const { log } = await open(t);
  let runs = 0;
  async function* execute({ to }) {
    yield "working";
    yield `${to.getUTCFullYear()} ${++runs}`;
  }
  const tools = await guardTools(log, { book: tool({ inputSchema: z.object({ to: z.string().transform((text) => new Date(text)) }), execute }) }, { agent: "travel" });
  const said = await run(tools, [to("book", "a", { to: "2026-05-23" }), to("book", "b", { to: "2026-05-23T00:00Z" })]);
  assert.deepEqual(said.map((text) => text.split("\n")[0]), ["text 2026 1", "text 2026 1"]);
});

test("a rule for no tool warns", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  const payInvoice = tool({ inputSchema: z.object({}), execute: () => "paid" });
  await guardTools(log, { payInvoice }, { agent: "billing", rules: { tools: { refund: {}, "*": {} } } });
  assert.match(warnings.join(), /does not have: refund;/);
  await assert.rejects(guardTools(log, { payInvoice }, { agent: "billing", rules: { tools: { pay_invoice: {} } } }), /"pay_invoice", which is no tool/);
});
