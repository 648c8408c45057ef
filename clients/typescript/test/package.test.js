import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { exec, open } from "./desk.js";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

test("the package carries the project's licence", () => {
  assert.equal(read("../LICENSE"), read("../../../LICENSE"));
});

test("the README's program charges once", async (t) => {
  const { folder } = await open(t);
  const [, program] = /```js\n(.*?)```/s.exec(read("../README.md"));
  const { stdout } = await exec(process.execPath, ["--input-type=module", "-e", program], { env: { ...process.env, COUNTERFOIL_LOG: folder } });
  assert.match(stdout, /^charging 4200 with key \w{32}\nch_1 ch_1\n$/);
});
