// Compiles the console's verify.html. With --check, fails if the committed file is not current.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const at = (path) => fileURLToPath(new URL(path, import.meta.url));
const target = at("../../../internal/service/console/static/verify.html");
// Not minified, so that an auditor can read what the page runs.
const script = buildSync({
  absWorkingDir: at(".."), entryPoints: ["src/verify/page.ts"], bundle: true, write: false,
  format: "iife", target: "es2022", preserveSymlinks: true, legalComments: "inline",
}).outputFiles[0].text;
const style = readFileSync(at("verify.css"), "utf8").replaceAll("\r\n", "\n");
const allow = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const page = `<!doctype html>
<!-- Compiled by clients/typescript/page/build.js. Do not edit. -->
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Verify · Counterfoil</title>
<style>${style}</style>
<header>Counterfoil</header>
<main>
<h1>Verify</h1>
<p>Check a packet or an export in this browser. Nothing is sent anywhere, and a saved copy of this page works offline.</p>
<noscript>This page needs JavaScript.</noscript>
<form id="form">
<label>Packet or export <small>Choose a file, or drop it anywhere on the page.</small><input id="file" type="file" required></label>
<label>The log’s public key <small>From a source that you trust, not from the file: NAME+ID+BASE64, PEM, OpenSSH, JWK or hex.</small>
<textarea id="key" rows="2" spellcheck="false" autocapitalize="off"></textarea></label>
<details><summary>Compare with an earlier checkpoint</summary>
<label>Checkpoint <textarea id="checkpoint" rows="5" spellcheck="false" autocapitalize="off"></textarea></label></details>
<details><summary>Check agents’ signatures against their own keys</summary>
<label>Agents’ keys <small>From the agents, not from the log’s owner. One AGENT=KEY on each line.</small>
<textarea id="agents" rows="2" spellcheck="false" autocapitalize="off"></textarea></label></details>
<button>Verify</button>
</form>
<div id="result" aria-live="polite"></div>
</main>
<script>${script}</script>
</html>
`;

if (!process.argv.includes("--check")) writeFileSync(target, page);
else if (readFileSync(target, "utf8") !== page) throw new Error("verify.html is out of date: run node page/build.js in clients/typescript");
