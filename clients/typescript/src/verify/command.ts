#!/usr/bin/env node
import { createReadStream, existsSync } from "node:fs";
import { json, text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { nameAction } from "./action.js";
import { Fault } from "./fault.js";
import { verify, type Options } from "./index.js";
import type { Members } from "./json.js";
import { byAgent } from "./keys.js";
import { plain } from "./stream.js";

const usage = `Usage: counterfoil-verify-js FILE [--key KEY]... [--checkpoint FILE]...
                             [--agent-key AGENT=KEY]...
       counterfoil-verify-js --kit

Verifies an export or a packet (- is stdin), replays its rules, and prints a
report in JSON. KEY is a public key or a file that holds one. --kit answers one
question of the conformance kit.

Exit codes: 0 valid, 1 invalid, 2 could not check, 3 no key, or a trial log.`;

const readText = (path: string): Promise<string> => text(plain(createReadStream(path)));
const keyText = async (key: string): Promise<string> => (existsSync(key) ? readText(key) : key);
async function* readLazily(path: string): AsyncIterable<Uint8Array> {
  yield* path === "-" ? process.stdin : createReadStream(path);
}

async function report(path: string, options: Options): Promise<number> {
  const found = await verify(readLazily(path), options);
  // JSON.stringify leaves C1 and direction controls, which a terminal would obey.
  const escape = (control: string): string => control.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
  console.log(JSON.stringify(found, null, 2).replace(/[\x7f-\x9f\p{Cf}\p{Default_Ignorable_Code_Point}]/gu, escape));
  return { valid: 0, invalid: 1, unchecked: 2, consistent: 3 }[found.verdict];
}

async function answer(): Promise<number> {
  const question = (await json(process.stdin)) as Options & { file: string; intent?: Members; agent_keys?: Options["agentKeys"] };
  if (!question.intent) return report(question.file, { ...question, agentKeys: question.agent_keys });
  try {
    console.log(JSON.stringify(nameAction(question.intent)));
    return 0;
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    console.log(JSON.stringify({ code: error.code }));
    return 1;
  }
}

async function main(): Promise<number> {
  const many = { type: "string", multiple: true } as const;
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { key: many, checkpoint: many, "agent-key": many, kit: { type: "boolean" }, help: { type: "boolean", short: "h" } } });
  // Exit code 0 says "valid", so these two give it only when they stand alone.
  const alone = process.argv.length === 3;
  if (values.kit && alone) return answer();
  if (values.help && alone) {
    console.log(usage);
    return 0;
  }
  if (values.kit || values.help || positionals.length !== 1) throw new Error(usage);
  const keys = await Promise.all((values.key ?? []).map(keyText));
  const agentKeys = byAgent(values["agent-key"] ?? []);
  for (const [agent, given] of Object.entries(agentKeys)) agentKeys[agent] = await Promise.all(given.map(keyText));
  return report(positionals[0]!, { keys, agentKeys, checkpoints: await Promise.all((values.checkpoint ?? []).map(readText)) });
}

process.exitCode = await main().catch((error: Error) => {
  console.error(error.message);
  return 2;
});
