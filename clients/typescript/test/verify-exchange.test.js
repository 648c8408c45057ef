// Each verifier reads what the other language wrote. Both Go programs must be on PATH.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "node:test";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { verify } from "counterfoil/verify";
import { nameAction } from "../dist/verify/action.js";
import { canonical } from "../dist/verify/json.js";

const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const sha = (...parts) => createHash("sha256").update(bytes(...parts)).digest();
const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const raw = publicKey.export({ type: "spki", format: "der" }).subarray(12);
const name = "example.com/typescript";
const id = sha(name, "\n\x01", raw).subarray(0, 4);
const key = `${name}+${id.toString("hex")}+${bytes("\x01", raw).toString("base64")}`;

function writeExport(attempt = 1) {
  const time = "2026-05-23T00:00:00.000Z";
  const named = nameAction({ agent_id: "büro", action_type: "payment.send", scope: "100% 😀", args: '{"n":1e21}', payment: { amount: "4200", currency: "usd" }, time });
  const leaves = [];
  let text = "";
  const append = (members) => {
    const receipt = { v: 1, seq: leaves.length, prev: leaves.at(-1)?.toString("hex") ?? "0".repeat(64), time, ...members };
    leaves.push(sha("\0", canonical(receipt)));
    text += `${canonical({ receipt, sig: sign(null, bytes("counterfoil receipt v1\n", leaves.at(-1)), privateKey).toString("base64") })}\n`;
    return leaves.at(-1).toString("hex");
  };
  const { action_ref } = named;
  append({ kind: "genesis", name, key: raw.toString("hex") });
  const authorization = append({
    kind: "authorization", action_ref, attempt, intent: JSON.parse(named.intent_canonical), preimage: JSON.parse(named.preimage_canonical),
    expires: "2026-05-23T00:05:00.000Z", idempotency_key: named.idempotency_keys[0],
  });
  append({ kind: "outcome", action_ref, authorization, status: "succeeded", provider_id: "ch_1", "😀": 1e-7, "\uffee": null });
  const note = `${name}\n3\n${sha("\x01", sha("\x01", leaves[0], leaves[1]), leaves[2]).toString("base64")}\n`;
  return `${text}${canonical({ checkpoint: `${note}\n— ${name} ${bytes(id, sign(null, bytes(note), privateKey)).toString("base64")}\n` })}\n`;
}

test("Go verifies an export signed here, and both find a broken rule", async () => {
  const go = (input) => spawnSync("counterfoil-verify", ["-", "--key", key], { input }).status;
  assert.deepEqual([writeExport(), writeExport().replace("ch_1", "ch_2"), writeExport(2)].map(go), [0, 1, 1]);
  const report = await verify(bytes(writeExport(2)), { keys: [key] });
  assert.deepEqual([report.verdict, report.code, report.line], ["invalid", "bad_attempt", 2]);
});

test("the command verifies a fresh export and packet", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "verify-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const counterfoil = (...args) => spawnSync("counterfoil", args, { encoding: "utf8", env: { ...process.env, COUNTERFOIL_LOG: join(folder, "log") } }).stdout;
  const command = (input, ...args) => spawnSync(process.execPath, [fileURLToPath(new URL("../dist/verify/command.js", import.meta.url)), ...args], { input }).status;
  const own = counterfoil("init");
  counterfoil("run", "--agent", "büro", "--type", "mail.send", "--scope", "ticket:7", "--", "echo", "sent");
  const log = counterfoil("export");
  const packet = counterfoil("prove", "--bodies", /"action_ref":"(\w+)"/.exec(log)[1]);
  assert.deepEqual(
    [command(log, "-", "--key", own), command(packet, "-", "--key", own), command(log, "-", "--key", key), command("", join(folder, "absent")), command(log, "-")],
    [0, 0, 1, 2, 3],
  );
  assert.deepEqual([command("", "--help"), command(log, "-", "--key", key, "-h")], [0, 2]);
});

test("nothing can hide behind the end of the gzip data", async () => {
  const text = writeExport();
  const whole = gzipSync(text);
  const verdict = async (...parts) => (await verify(ReadableStream.from(parts), { keys: [key] })).verdict;
  assert.equal(await verdict(gzipSync(text.slice(0, 99)), gzipSync(text.slice(99))), "valid");
  for (const tail of [bytes("\0", text), bytes("\0", whole), bytes(text)]) {
    assert.deepEqual([await verdict(whole, tail), await verdict(bytes(whole, tail))], ["unchecked", "unchecked"]);
  }
});

test("a key may be spelled in five ways, but not be private or mistyped", async () => {
  const verdict = async (text) => (await verify(bytes(writeExport()), { keys: [text] })).verdict;
  const ssh = `ssh-ed25519 ${bytes("\0\0\0\x0bssh-ed25519\0\0\0\x20", raw).toString("base64")} auditor`;
  const pem = publicKey.export({ type: "spki", format: "pem" }).replaceAll("\n", "\r\n");
  const jwk = (of) => JSON.stringify(of.export({ format: "jwk" }));
  for (const good of [`\ufeff${key}\r\n`, ssh, pem, jwk(publicKey), raw.toString("hex").toUpperCase()]) assert.equal(await verdict(good), "valid", good);
  for (const bad of ["", `x${key}`, jwk(privateKey), privateKey.export({ type: "pkcs8", format: "pem" })]) assert.equal(await verdict(bad), "unchecked");
});
