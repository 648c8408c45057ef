import { Fault, need } from "./fault.js";

export type Json = null | boolean | number | string | Json[] | Members;
export type Members = { [name: string]: Json };

export const isObject = (value: unknown): value is Members => typeof value === "object" && value !== null && !Array.isArray(value);
export const within = (value: object, ...names: string[]): boolean => Object.keys(value).every((name) => names.includes(name));

/** Reads acceptable JSON. JSON.parse judges the grammar; a second pass finds what it lets through. */
export function parse(text: string, code = "malformed"): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Fault(code, "this is not JSON");
  }
  const open: Set<string>[] = [];
  const tokens = /["{}[\]:]|-?\d[\d.eE+-]*/g;
  let last = "";
  for (let match; (match = tokens.exec(text)); ) {
    const [token] = match;
    if (token === '"') {
      let end = tokens.lastIndex;
      while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
      tokens.lastIndex = end + 1;
      last = JSON.parse(text.slice(match.index, end + 1));
      need(!/\p{Cs}/u.test(last), code, "a string holds half of a surrogate pair");
    } else if (token === ":") {
      need(!open.at(-1)!.has(last), code, "an object has two members of one name");
      open.at(-1)!.add(last);
    } else if (token === "{" || token === "[") need(open.push(new Set()) <= 200, code, "the JSON is nested more than 200 deep");
    else if (token === "}" || token === "]") open.pop();
    else need((/[.eE]/.test(token) ? Number.isFinite : Number.isSafeInteger)(Number(token)), code, "a number is too large to hold exactly");
  }
  return value;
}

/** The RFC 8785 form, which is defined by JavaScript's own string order and number spelling. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  return `{${names.sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`).join(",")}}`;
}
