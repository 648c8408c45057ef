// On a trial log the client stops, skips and replays nothing.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Failed, Log } from "counterfoil";
import { guardTools } from "counterfoil/ai";
import { z } from "zod";
import { intent, open, until, warningsOf } from "./desk.js";

const pay = (more) => intent({ id: "1", payment: { amount: 4200, currency: "USD" }, ...more });

for (const signs of [false, true]) {
  test(`every call runs, ${signs ? "signed" : "unsigned"}, and hears what would have been`, async (t) => {
    const [{ serve, trust }, warnings] = [await open(t, "--watch"), warningsOf(t)];
    const { url, token } = await serve();
    const log = new Log(url, { token, agentKey: signs && (await trust()).privateKey });
    for (const [more, due] of [[{}], [{}, "SKIP"], [{ args: 1 }, "CONFLICT"], [{ id: "2", mandate: "none" }, "DENIED"]]) {
      const { result, would } = await log.do(pay(more), (attempt) => attempt.would);
      assert.deepEqual([result, would], [due, due]);
    }
    assert.match(warnings[0], /would have answered SKIP/);
    for (const reverses of ["0".repeat(64), "ch_none"]) assert.equal((await log.do(pay({ id: reverses, reverses }), () => 1)).result, 1);

    const tool = { inputSchema: z.looseObject({}), execute: async ({ key }) => (key ? "keyed" : "bare") };
    const rules = { tools: { pay: { id: "{n}", key: "key" } } };
    const tools = await guardTools(log, { pay: tool }, { agent: "billing", rules });
    const outputs = [];
    for (const args of [{ n: 9 }, { n: 9 }, {}, { n: 9, counterfoil_repeat: "a".repeat(64) }]) outputs.push(await tools.pay.execute(args, { toolCallId: "c", messages: [] }));
    assert.deepEqual(outputs, ["keyed", "bare", "bare", "bare"]);
  });
}

test("identical calls neither wait nor share a failure", async (t) => {
  const [{ log }] = [await open(t, "--watch"), warningsOf(t)];
  let running = 0;
  const fn = async ({ would }) => {
    running++;
    await until(() => running === 2);
    if (!would) throw new Failed("no");
  };
  const [first, second] = await Promise.allSettled([log.do(pay(), fn), log.do(pay(), fn)]);
  assert.deepEqual([first.reason instanceof Failed, second.value.would], [true, "PENDING"]);
});

test("a signing client goes on to the real log", async (t) => {
  const { home, folder, run, trust, verify } = await open(t, "--watch");
  const log = new Log(folder, { agentKey: (await trust()).privateKey });
  await log.do(pay(), () => 1);
  await log.close();
  renameSync(folder, join(home, "trial"));
  await run("init", "--from", join(home, "trial"));
  assert.deepEqual([(await log.do(pay(), () => 2)).result, (await log.do(pay({ id: "2" }), () => 2)).result], [1, 2]);
  await log.close();
  await verify();
});
