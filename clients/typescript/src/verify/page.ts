// The script of verify.html. What comes from a file is only ever set as text.
import { verify, type Report } from "./index.js";

const byId = <T extends HTMLElement>(id: string): T => document.getElementById(id) as T;
const picker = byId<HTMLInputElement>("file");
const key = byId<HTMLTextAreaElement>("key");
const checkpoint = byId<HTMLTextAreaElement>("checkpoint");
const result = byId("result");
const titles = { valid: "Valid", invalid: "Invalid", unchecked: "Could not be checked", consistent: "Consistent, but not proven" };
let latest = 0;

function element(tag: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  // Unseen characters could reorder or hide what the auditor reads.
  const visible = (text: string): string => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2000-\u200a\u205f\u2800\ufffc\u{1d159}]/gu, (c) => `\\u{${c.codePointAt(0)!.toString(16)}}`);
  made.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return made;
}

function show(name: string, { verdict, code, line, message, log, receipts, summary, notChecked }: Report): void {
  const said = message ? `${line ? `line ${line}: ` : ""}${message} (${code}).` : `${receipts} receipts of the log ${log}, signed by your key, unchanged, and within the rules.`;
  const banner = element("section", element("h2", titles[verdict]), element("p", `${name}: ${said}`));
  banner.className = `verdict ${verdict}`;
  result.replaceChildren(banner);
  const rows = Object.entries(summary ?? {}).flatMap(([member, value]) => [element("dt", member.replaceAll("_", " ")), element("dd", value)]);
  if (summary) result.append(element("section", element("h2", "The action"), element("dl", ...rows)));
  if (notChecked) result.append(element("section", element("h2", "Not checked"), element("ul", ...notChecked.map((limit) => element("li", limit)))));
}

/** Withdraws the verdict, which is not about what the form now holds. */
function reset(): number {
  result.replaceChildren();
  return ++latest;
}

async function* read(file: File, run: number): AsyncIterable<Uint8Array> {
  const piece = 1 << 15;
  for (let at = 0; at < file.size && run === latest; at += piece) {
    result.querySelector("progress")!.value = at / file.size;
    yield new Uint8Array(await file.slice(at, at + piece).arrayBuffer());
  }
}

async function check(): Promise<void> {
  const file = picker.files?.[0];
  const run = reset();
  if (!file) return;
  result.append(element("label", "Checking…", element("progress")));
  const given = ({ value }: HTMLTextAreaElement): string[] => (value.trim() ? [value] : []);
  const keys = given(key).flatMap((text) => (/^\s*(\{|-----)/.test(text) ? [text] : text.trim().split(/\s*\n\s*/)));
  const report = await verify(read(file, run), { keys, checkpoints: given(checkpoint) })
    .catch((error: Error): Report => ({ verdict: "unchecked", code: "unreadable", message: error.message }));
  if (run === latest) show(file.name, report);
}

byId("form").addEventListener("input", reset);
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  void check();
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  picker.files = event.dataTransfer.files;
  void check();
});
