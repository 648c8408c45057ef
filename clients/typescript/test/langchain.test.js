// The real frameworks, driven by a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Command, interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { current, Failed, Invalid } from "counterfoil";
import { guardTool } from "counterfoil/langchain";
import { createAgent, tool } from "langchain";
import { z } from "zod";
import { open, warningsOf } from "./desk.js";

class Scripted extends BaseChatModel {
  constructor(script) {
    super({});
    this.script = script;
  }
  _llmType() {
    return "scripted";
  }
  bindTools = () => this;
  _generate = async () => ({ generations: [{ text: "", message: this.script.shift() ?? new AIMessage("done") }] });
}

const schema = z.object({ invoice: z.string(), cents: z.coerce.number().int(), memo: z.string().default("") });
const intent = ({ invoice, cents }) => ({ agent: "billing", type: "payment.send", scope: invoice, args: null, payment: { amount: cents, currency: "USD" } });
const call = (id, args) => ({ type: "tool_call", name: "pay", id, args: { invoice: "1", cents: 4200, ...args } });
const asks = (...calls) => new AIMessage({ content: "", tool_calls: calls });
const agent = (pay, ...script) => createAgent({ model: new Scripted(script), tools: [pay], checkpointer: new MemorySaver() });
const graph = (node, options) =>
  new StateGraph(MessagesAnnotation).addNode("tools", node, options).addEdge(START, "tools").compile({ checkpointer: new MemorySaver() });
const thread = { configurable: { thread_id: "1" } };
const run = (runnable, message = "pay") => runnable.invoke({ messages: [message] }, thread);
const resume = (runnable) => runnable.invoke(new Command({ resume: "yes" }), thread);
const answers = (state) => state.messages.filter(ToolMessage.isInstance);
const replies = (state) => answers(state).map((m) => `${m.tool_call_id} ${m.content.split(":")[0]}`);

async function rig(t) {
  const desk = await open(t);
  const charges = [];
  const charge = () => charges.push(current().idempotencyKey) && "paid";
  const guarded = (act, options, stated = intent) => guardTool(desk.log, tool(act, { name: "pay", description: "Pays.", schema, ...options }), stated);
  return { ...desk, charges, charge, guarded };
}

test("a new tool-call id charges once", async (t) => {
  const { guarded, charge, charges, receipts } = await rig(t);
  const state = await run(agent(guarded(charge), asks(call("a")), asks(call("b", { cents: "4200", memo: "again" }), call("c"))));
  assert.deepEqual([replies(state), charges.length], [["a paid", "b paid", "c paid"], 1]);
  assert.deepEqual((await receipts("authorization"))[0].context, { event: "a", tool: "pay" });
});

test("the refund of docs/agents/frameworks.md is sent once, however it is worded", async (t) => {
  const { log, charge, charges } = await rig(t);
  const refund = tool(charge, { name: "pay", description: "Refunds.", schema: z.object({ order: z.string(), cents: z.number(), reason: z.string() }) });
  const tools = [guardTool(log, refund, ({ order, cents }) => ({
    agent: "support", type: "refund.send", scope: `order:${order}`, id: `refund-${order}`,
    args: null, payment: { amount: cents, currency: "USD", provider: "bank" },
  }))];
  const script = [{ reason: "broken" }, { reason: "it broke" }, { reason: "postage", cents: 4500 }].map((args, n) => asks(call(`${n}`, { order: "7", ...args })));
  assert.deepEqual([replies(await run(agent(tools[0], ...script))), charges.length], [["0 paid", "1 paid", "2 CONFLICT"], 1]);
});

test("a payment must say what names it", async (t) => {
  const { guarded, charge, charges } = await rig(t);
  const paying = (more) => guarded(charge, {}, () => ({ agent: "a", type: "pay", scope: "1", payment: { amount: 1, currency: "USD" }, ...more }));
  await assert.rejects(paying().invoke(call("a")), Invalid);
  const script = [call("a"), call("b", { cents: "4200", memo: "" }), call("c", { memo: "again" })].map((one) => asks(one));
  assert.deepEqual([replies(await run(agent(paying({ id: "1" }), ...script))), charges.length], [["a paid", "b paid", "c CONFLICT"], 1]);
});

test("a resume charges once", async (t) => {
  const { guarded, charge, charges } = await rig(t);
  const paying = graph(async () => {
    const reply = await guarded(charge).invoke(call("a"));
    interrupt("go on?");
    return { messages: [reply] };
  });
  assert.ok((await run(paying)).__interrupt__);
  assert.deepEqual([replies(await resume(paying)), charges.length], [["a paid"], 1]);
});

test("a retry policy charges once", async (t) => {
  const { guarded, charge, charges } = await rig(t);
  const [before, after] = [[new Failed("429")], [new Error("after the charge")]];
  const tools = new ToolNode([guarded(() => (before.length ? Promise.reject(before.pop()) : charge()))], { handleToolErrors: false });
  const flaky = (state) => tools.invoke(state).then((update) => (after.length ? Promise.reject(after.pop()) : update));
  const state = await run(graph(flaky, { retryPolicy: { initialInterval: 1, jitter: false, logWarning: false } }), asks(call("a")));
  assert.deepEqual([replies(state), charges.length, before, after], [["a paid"], 1, [], []]);
});

for (const [name, build] of [
  ["an agent", (pay) => agent(pay, asks(call("a")))],
  ["a ToolNode", (pay) => graph(new ToolNode([pay]))],
]) {
  const first = () => (name === "an agent" ? "pay" : asks(call("a")));

  test(`in ${name}, an interrupt before the key is read lets the resume run`, async (t) => {
    const { guarded, charge, charges, states } = await rig(t);
    const [paying, warnings] = [build(guarded(() => interrupt("pay?") && charge())), warningsOf(t)];
    assert.ok((await run(paying, first())).__interrupt__);
    assert.deepEqual([charges, await states()], [[], "failed"]);
    assert.match(warnings.join(), /done twice/);
    assert.deepEqual([replies(await resume(paying)), charges.length], [["a paid"], 1]);
  });

  test(`in ${name}, an interrupt after the key is read is unknown`, async (t) => {
    const { guarded, charge, charges, states } = await rig(t);
    const paying = build(guarded(() => charge() && interrupt("fine?")));
    assert.ok((await run(paying, first())).__interrupt__);
    assert.deepEqual([replies(await resume(paying)), charges.length, await states()], [["a UNKNOWN"], 1, "unknown"]);
  });
}

test("a guarded function can be a tool's own, and may follow an interrupt", async (t) => {
  const [{ log, charge, charges }, warnings] = [await rig(t), warningsOf(t)];
  const pay = log.guard(({ invoice }) => ({ agent: "billing", type: "mail.send", scope: invoice }), charge);
  const asking = tool(async (input, config) => (interrupt("send it?"), await pay(input, config), interrupt("close it?")), { name: "pay", description: "Pays.", schema });
  const paying = agent(asking, asks(call("a")));
  await run(paying);
  await resume(paying);
  assert.deepEqual([replies(await resume(paying)), charges.length, warnings], [["a yes"], 1, []]);
});

test("an error is no success, and pauses the re-plan", async (t) => {
  const { guarded, charge, charges } = await rig(t);
  const pay = guarded(() => charge() && Promise.reject(new Error("504")), { responseFormat: "content_and_artifact" });
  const state = await run(agent(pay, asks(call("a")), asks(call("b")), asks(call("c", { cents: 4300 }))));
  assert.deepEqual([replies(state), charges.length], [["a UNKNOWN", "b UNKNOWN", "c DENIED"], 1]);
  assert.ok(answers(state).every((message) => message.status === "error"));
});

test("arguments that the schema rejects claim nothing", async (t) => {
  const { guarded, charge, actions } = await rig(t);
  const state = await run(agent(guarded(charge), asks(call("a", { cents: "lots" }))));
  assert.deepEqual([answers(state).length, await actions()], [1, []]);
});

const message = (content, config) => new ToolMessage({ content, tool_call_id: config.toolCall.id });
for (const [kind, act, options] of [
  ["a Command", (charge) => (_, config) => new Command({ update: { messages: [message(charge(), config)] } })],
  ["a ToolMessage", (charge) => (_, config) => message(charge(), config)],
  ["an artifact", (charge) => () => [charge(), { id: "ch_1" }], { responseFormat: "content_and_artifact" }],
  ["a stream", (charge) => async function* () { yield "working"; return charge(); }],
]) {
  test(`${kind} is replayed to the new call`, async (t) => {
    const { guarded, charge, charges } = await rig(t);
    const state = await run(agent(guarded(act(charge), options), asks(call("a")), asks(call("b"))));
    assert.deepEqual([replies(state), charges.length], [["a paid", "b paid"], 1]);
    assert.deepEqual(answers(state)[1].artifact, options && { id: "ch_1" });
  });
}
