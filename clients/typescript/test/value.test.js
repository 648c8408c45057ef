// JavaScript's everyday types, in arguments and in results.

import assert from "node:assert/strict";
import { test } from "node:test";
import { intent, never, open, warningsOf } from "./desk.js";

test("equal values are one action, and others are not", async (t) => {
  const { log } = await open(t);
  const groups = [
    [new Date("2026-05-23T14:00+02:00"), "2026-05-23T12:00:00.000Z"],
    [new Date("2026-05-23T12:00:00.001Z")],
    [5n, 5],
    [2n ** 53n],
    [2n ** 53n + 1n],
    [new URL("HTTP://example.com"), "http://example.com/"],
    [new Set(["b", "a", 10, 9]), new Set([9, 10, "a", "b"]), [9, 10, "a", "b"]],
    [new Map([[1, "a"], ["x", 2n]]), { x: 2, 1: "a" }],
    [Buffer.from([0]), new Uint8Array([0])],
  ];
  for (const [n, values] of groups.entries()) {
    for (const value of values) assert.equal((await log.do(intent({ args: [value] }), () => n)).result, n);
  }
});

test("content that a value does not show is refused", async (t) => {
  const { log } = await open(t);
  class Payee {
    #name = "ann";
    toJSON() {
      return { initial: this.#name[0] };
    }
  }
  for (const to of [new Payee(), new Date(NaN), new Map([[1, "a"], ["1", "b"]]), new Map([[{}, 1]]), /x/]) {
    await assert.rejects(log.do(intent({ args: { to } }), never), { name: "Invalid", message: /^args\.to/ });
  }
});

test("a replay has the first call's types", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  const result = {
    at: new Date(), wei: 2n ** 70n, link: new URL("http://example.com/"), large: [2 ** 53, 1e20], bytes: [Buffer.from("a"), new Uint8Array(2)],
    seen: new Map([[new Date(0), new Set([1n])]]), text: '"9007199254740993\\" 1.000000000000000001',
  };
  await log.do(intent(), () => result);
  assert.deepEqual([(await log.do(intent(), never)).result, warnings], [result, []]);
});

test("an instance's content is kept, with a warning unless decode gives its class back", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  class Charge {
    id = "ch_1";
  }
  const decoded = log.guard(() => intent(), () => new Charge(), { decode: (stored) => Object.assign(new Charge(), stored) });
  assert.deepEqual([await decoded(), await decoded(), warnings], [new Charge(), new Charge(), []]);
  const bare = log.guard(() => intent({ scope: "bare" }), () => new Charge());
  assert.deepEqual([await bare(), await bare(), warnings.length], [new Charge(), { id: "ch_1" }, 1]);
});

test("another program's result is not rounded or guessed at", async (t) => {
  const { log, run } = await open(t);
  for (const [args, result] of [
    ["[9007199254740993,1.000000000000000001,9007199254740993.0,1e400]", [9007199254740993n, "1.000000000000000001", "9007199254740993.0", "1e400"]],
    ["[0.10000000000000001,4.50,1e18,0.0000000000000000]", [0.1, 4.5, 1e18, 0]],
    ["7\\0", "7\0"],
  ]) {
    await run("run", "--agent=billing", "--type=payment.send", "--scope=invoice:1", `--args=${JSON.stringify(args)}`, "--", "printf", args);
    assert.deepEqual((await log.do(intent({ args }), never)).result, result);
  }
});
