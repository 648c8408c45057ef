// The script of verify.html. What comes from a file is only ever set as text.
import { verify, type Report } from "./index.js";
import { byAgent } from "./keys.js";
import { panels, type Panel } from "./wording.js";

const byId = <T extends HTMLElement>(id: string): T => document.getElementById(id) as T;
const picker = byId<HTMLInputElement>("file");
const key = byId<HTMLTextAreaElement>("key");
const checkpoint = byId<HTMLTextAreaElement>("checkpoint");
const agents = byId<HTMLTextAreaElement>("agents");
const result = byId("result");
let latest = 0;

function element(tag: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  // Unseen characters could reorder or hide what the auditor reads.
  const visible = (text: string): string => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2000-\u200a\u205f\u2800\ufffc\u{1d159}]/gu, (c) => `\\u{${c.codePointAt(0)!.toString(16)}}`);
  made.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return made;
}

function section({ title, tone = "", text, rows, items }: Panel): HTMLElement {
  const made = element("section", element("h2", title));
  made.className = tone;
  if (text) made.append(element("p", text));
  if (rows) made.append(element("dl", ...Object.entries(rows).flatMap(([name, value]) => (value ? [element("dt", name), element("dd", value)] : []))));
  if (items) made.append(element("ul", ...items.map((item) => element("li", item))));
  return made;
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
  const lines = (text: string): string[] => text.trim().split(/\s*\n\s*/);
  const keys = given(key).flatMap((text) => (/^\s*(\{|-----)/.test(text) ? [text] : lines(text)));
  let agentKeys = {};
  let report: Report;
  try {
    agentKeys = byAgent(given(agents).flatMap(lines));
    report = await verify(read(file, run), { keys, agentKeys, checkpoints: given(checkpoint) });
  } catch (error) {
    report = { verdict: "unchecked", code: "unreadable", message: (error as Error).message };
  }
  if (run === latest) result.replaceChildren(...panels(file.name, report, Object.keys(agentKeys)).map(section));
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
