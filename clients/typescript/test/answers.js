// Verifies one file for each line of stdin, for the Go test in internal/test/differential.
import { createInterface } from "node:readline";
import { verify } from "../src/verify/index.ts";

for await (const line of createInterface({ input: process.stdin })) {
  const { file, ...options } = JSON.parse(line);
  console.log(JSON.stringify(await verify(Buffer.from(file, "base64"), options)));
}
