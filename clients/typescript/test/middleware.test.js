// LangChain's agent, driven by a scripted model, with all its tools guarded by rules.

import assert from "node:assert/strict";
import { test } from "node:test";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Command, MemorySaver } from "@langchain/langgraph";
import { guardMiddleware } from "counterfoil/middleware";
import { createAgent, tool } from "langchain";
import { open, warningsOf } from "./desk.js";
import { pay, rules, to, toolset } from "./toolset.js";

class Scripted extends BaseChatModel {
  constructor(calls, offered) {
    super({});
    this.bindTools = (tools) => offered.splice(0, Infinity, ...tools) && this;
    this._generate = async () => ({ generations: [{ text: "", message: new AIMessage({ content: "", tool_calls: calls.splice(0, 1) }) }] });
  }
  _llmType() {
    return "scripted";
  }
}

const thread = { configurable: { thread_id: "1" }, recursionLimit: 50 };
const run = (agent, given = { messages: ["go"] }) => agent.invoke(given, thread);
const said = (state) => state.messages.filter(ToolMessage.isInstance).map(({ status = "success", content }) => `${status} ${content}`);

async function rig(t) {
  const [desk, { ran, errors, tools }, offered] = [await open(t), toolset(), []];
  const agent = (calls, options) =>
    createAgent({
      model: new Scripted(calls, offered),
      tools: tools.map(([name, { schema, run }]) => tool(run, { name, description: name, schema })),
      middleware: [guardMiddleware(desk.log, { agent: "billing", rules, ...options })],
      checkpointer: new MemorySaver(),
    });
  return { ...desk, ran, errors, offered, agent };
}

test("one registration guards every tool", async (t) => {
  const { agent, ran, log } = await rig(t);
  const calls = [pay("a"), pay("b", { memo: "again" }), pay("c", { cents: 4500 }), to("search", "d"), to("search", "e"), to("mail", "f"), to("mail", "g")];
  const paying = agent(calls);
  await run(paying);
  const [first, again, other] = said((await paying.graph.getState(thread)).values);
  const paid = (await log.list({ type: "pay" }).next()).value;
  assert.deepEqual(ran, [[4200, paid.idempotencyKey], "search", "search", "ann"]);
  assert.deepEqual([first, paid.providerId, paid.task], ['success {"id":"t1"}', "t1", "1"]);
  assert.ok(again.startsWith(`${first}\n\nCounterfoil: this is a replay`) && other.startsWith("error CONFLICT"));
});

test("the model can repeat on purpose", async (t) => {
  const { agent, ran, offered } = await rig(t);
  const again = { counterfoil_repeat: said(await run(agent([to("mail", "a"), to("mail", "b")])))[1].match(/[\da-f]{64}/g).at(-1) };
  assert.deepEqual(Object.keys(offered[1].function.parameters.properties), ["to", "counterfoil_repeat"]);
  await run(agent([to("mail", "c", again), to("mail", "d", again)]));
  assert.deepEqual(ran, ["ann", "ann"]);
});

test("errors are sorted by the rules", async (t) => {
  const { agent, ran, errors } = await rig(t);
  errors.push(new Error("Rate limit hit"), new Error("504"));
  const state = await run(agent([pay("a", { memo: 7 }), pay("b"), pay("c"), pay("d")]));
  assert.deepEqual([said(state).map((text) => text.slice(0, 13)), ran.length], [["error Error i", "error Rate li", "error UNKNOWN", "error UNKNOWN"], 2]);
});

test("approval is an interrupt, and only the log can give it", async (t) => {
  const { agent, ran, keyPair, run: operator } = await rig(t);
  const { privateFile, publicFile } = keyPair();
  await operator("mandate", "issue", "--agent=billing", "--currency=USD", "--budget=3000", "--approve-above=10", "--approver", publicFile);
  const paying = agent([pay("a")]);
  const [{ value }] = (await run(paying)).__interrupt__;
  assert.deepEqual([value.type, value.args.cents], ["counterfoil_approval", 4200]);
  assert.deepEqual([(await run(paying, new Command({ resume: "yes" }))).__interrupt__.length, ran], [1, []]);
  assert.ok(said(await run(agent([pay("b")], { interrupt: false })))[0].includes(value.request));

  await operator("approve", value.request, "--key", privateFile, "--yes");
  assert.match(said(await run(paying, new Command({ resume: "yes" })))[0], /lowered cents to 3000$/);
  assert.deepEqual(ran.map(([cents]) => cents), [3000]);
});

test("bad rules stop the agent before any tool runs", async (t) => {
  const { agent, ran } = await rig(t);
  await assert.rejects(run(agent([to("mail", "a")], { rules: { tools: { mail: { mode: "twice" } } } })), /mode must be/);
  assert.deepEqual(ran, []);
});

test("a rule for no tool warns", async (t) => {
  const [{ agent }, warnings] = [await rig(t), warningsOf(t)];
  await run(agent([], { rules: { tools: { refund: {}, mail: {} } } }));
  assert.match(warnings.join(), /does not have: refund;/);
  await assert.rejects(run(agent([], { rules: { tools: { Pay: {} } } })), /"Pay", which is no tool/);
});
