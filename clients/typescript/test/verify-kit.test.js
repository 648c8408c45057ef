import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import test from "node:test";
import { isDeepStrictEqual } from "node:util";
import { verify } from "counterfoil/verify";

async function* inPieces(bytes) {
  for (let at = 0, size = 1; at < bytes.length; at += size++) yield bytes.subarray(at, at + size);
}

for (const level of ["chain", "rules"]) test(`the kit's ${level} cases, read in small pieces`, async () => {
  const folder = new URL(`../../../fixtures/kit/${level}/`, import.meta.url);
  const names = readdirSync(folder).filter((name) => name.endsWith(".json"));
  assert.ok(names.length > 50);
  const wrong = [];
  for (const name of names) {
    const { about, file, keys, checkpoints, agent_keys: agentKeys, expect } = JSON.parse(readFileSync(new URL(name, folder)));
    const report = await verify(inPieces(readFileSync(new URL(file, folder))), { keys, checkpoints, agentKeys });
    if (Object.keys(expect).some((member) => !isDeepStrictEqual(report[member], expect[member]))) wrong.push(`${name} (${about}): want ${JSON.stringify(expect)}, got ${JSON.stringify(report)}`);
  }
  assert.deepEqual(wrong, []);
});

test("a packet of tiny values is given up before it is parsed", async () => {
  const report = await verify(Buffer.from(`{"counterfoil_packet":1,"receipts":[${"0,".repeat(2e6)}0]}`), { keys: [] });
  assert.equal(report.code, "unreadable");
});
