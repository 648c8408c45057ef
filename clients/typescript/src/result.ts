// A recorded result, as bytes in the log and as a value.
//
// Types are gone when the program runs, so a value that JSON lacks is stored with
// its type's name: {"$counterfoil": "Date", "value": "2026-05-23T10:00:00.000Z"}.

import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { types } from "node:util";
import { copy, formless, type Inner, isPlainObject, maxBody, toJSON } from "./value.js";

const tag = "$counterfoil";

interface Kind {
  is(value: unknown): boolean;
  write(value: never): unknown;
  read(stored: never): unknown;
}

const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64");

const kinds: Record<string, Kind> = {
  BigInt: { is: (value) => typeof value === "bigint", write: String, read: BigInt },
  Date: { is: types.isDate, write: (date: Date) => date.toISOString(), read: (text: string) => new Date(text) },
  URL: { is: (value) => value instanceof URL, write: String, read: (text: string) => new URL(text) },
  Set: { is: types.isSet, write: (set: Set<unknown>) => [...set], read: (items: unknown[]) => new Set(items) },
  Map: { is: types.isMap, write: (map: Map<unknown, unknown>) => [...map], read: (pairs: [unknown, unknown][]) => new Map(pairs) },
  Buffer: { is: Buffer.isBuffer, write: base64, read: (text: string) => Buffer.from(text, "base64") },
  Uint8Array: { is: types.isUint8Array, write: base64, read: (text: string) => new Uint8Array(Buffer.from(text, "base64")) },
};

/** What `resultMembers` may be told, and may tell. */
export interface Keeping {
  standIn?: (value: unknown) => unknown;
  /** Hears of an instance of a class, which is kept without its class. */
  onInstance?: (name: string) => void;
}

/** Returns the members of an outcome that hold a result. */
export function resultMembers(result: unknown, { standIn, onInstance }: Keeping = {}): Record<string, string> {
  function other(value: unknown, path: string, inner: Inner): unknown {
    if (value === undefined) return null;
    const [name, kind] = Object.entries(kinds).find(([, kind]) => kind.is(value)) ?? [];
    if (kind) return { [tag]: name, value: inner(kind.write(value as never), "") };
    const content = toJSON(value) ?? (typeof value === "object" && Object.keys(value as object).length > 0 ? { ...value } : undefined);
    if (content === undefined) throw formless(value, path);
    onInstance?.((value as object).constructor.name);
    return inner(content, "");
  }
  const data = Buffer.from(JSON.stringify(copy(result, "result", { number: (n) => n, other, dropsUndefined: true, standIn })));
  return data.length > maxBody ? { result_digest: createHash("sha256").update(data).digest("hex") } : { result_base64: data.toString("base64") };
}

/** Another program may have recorded plain text, or bytes. */
export function readResult(data: Buffer): unknown {
  if (!isUtf8(data)) return data;
  const text = new TextDecoder().decode(data);
  try {
    const value: unknown = JSON.parse(text);
    const exact = withExactNumbers(text);
    return exact === text && !text.includes(tag) ? value : JSON.parse(exact, untag);
  } catch {
    return text;
  }
}

function untag(_: string, item: unknown): unknown {
  if (!isPlainObject(item) || Object.keys(item).length !== 2 || !Object.hasOwn(kinds, String(item[tag]))) return item;
  return kinds[String(item[tag])]?.read(item.value as never);
}

/** Respells the numbers that a double cannot hold: an integer as a bigint, and any other as a string. */
function withExactNumbers(json: string): string {
  if (!/[\d.]{16}|\d[eE][+-]?\d{3}/.test(json)) return json;
  let quoted = false;
  return json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') quoted = !quoted;
    if (quoted || token === '"' || holds(token)) return token;
    return /^-?\d+$/.test(token) ? `{"${tag}":"BigInt","value":"${token}"}` : `"${token}"`;
  });
}

function holds(literal: string): boolean {
  const number = Number(literal);
  if (/^-?\d+$/.test(literal)) return Number.isSafeInteger(number) || String(number) === literal;
  const digits = (text: string): string => text.replace(/e.*|\D/gi, "").replace(/^0+/, "").replace(/(?<!0)0+$/, "");
  const written = digits(literal);
  // Programs print a double with up to 17 digits, not always the nearest.
  if (written.length <= 17 && Math.abs(number) > 1e-300 && Math.abs(number) <= Number.MAX_SAFE_INTEGER) return true;
  const spellings = [String(number), number.toPrecision(Math.min(Math.max(written.length, 1), 100))];
  return Number.isFinite(number) && spellings.some((spelling) => digits(spelling) === written);
}
