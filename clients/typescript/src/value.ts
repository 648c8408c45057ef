// Values as JSON, refusing any that would not arrive as they left.

import { types } from "node:util";
import { Invalid } from "./error.js";

const maxDepth = 200;
export const maxBody = 16 << 20;

/** Copies one of a container's items. */
export type Inner = (item: unknown, step: string) => unknown;

/** What differs between the copy of a value that names an action and that of a result. */
export interface Form {
  number(value: number, path: string): number;
  /** Copies what JSON has no type for. */
  other(value: unknown, path: string, inner: Inner): unknown;
  /** Whether a member that is undefined is dropped, or else goes to `other`. */
  dropsUndefined: boolean;
  /** May put another value in place of an object. */
  standIn?(value: unknown): unknown;
}

/** Copies a value that names an action. Two payments must never share a form, nor one payment have two. */
export function plain(value: unknown, path: string): unknown {
  return copy(value, path, naming);
}

export function copy(given: unknown, path: string, form: Form, depth = 0): unknown {
  const value = form.standIn?.(given) ?? given;
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "string") return text(value, path);
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw new Invalid(`${path}: JSON has no ${value}`);
    return form.number(value, path);
  }
  if (depth >= maxDepth) {
    throw new Invalid(`${path.slice(0, 80)}: it contains itself, or is past the limit of ${maxDepth} levels`);
  }
  const inner: Inner = (item, step) => copy(item, path + step, form, depth + 1);
  if (Array.isArray(value)) return Array.from(value, (item, i) => inner(item, `[${i}]`));
  if (!isPlainObject(value)) return form.other(value, path, inner);
  if (Object.getOwnPropertySymbols(value).some((key) => Object.prototype.propertyIsEnumerable.call(value, key))) {
    throw new Invalid(`${path}: a key is a symbol, not a string`);
  }
  const members = Object.entries(value).filter(([, item]) => !form.dropsUndefined || item !== undefined);
  return Object.fromEntries(members.map(([key, item]) => [text(key, path), inner(item, `.${key}`)]));
}

export const naming: Form = {
  // An undefined member is most often a misspelt field, and to drop it would make two actions one.
  dropsUndefined: false,

  number(value, path) {
    // From 1e21 a number is written with an exponent, so no reader takes it for an exact integer.
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21) {
      throw new Invalid(`${path}: an integer beyond 2^53-1 may have been rounded; pass it as a bigint or a string`);
    }
    return value;
  },

  other(value, path, inner) {
    if (value === undefined) throw new Invalid(`${path}: JSON has no undefined; pass null, or leave it out`);
    if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    if (types.isUint8Array(value)) return Buffer.from(value).toString("base64");
    if (types.isSet(value)) return (inner([...value], "") as unknown[]).sort(inOrder);
    if (types.isMap(value)) return mapMembers(value, path, inner);
    // A string is a whole value, such as a Date's or a URL's. An object may leave out what tells two apart.
    const written = toJSON(value);
    if (typeof written === "string") return inner(written, "");
    throw formless(value, path);
  },
};

function mapMembers(map: ReadonlyMap<unknown, unknown>, path: string, inner: Inner): unknown {
  const members = new Map<string, unknown>();
  for (const [key, item] of map) {
    const name = inner(key, " (a key)");
    if (typeof name !== "string" && !Number.isSafeInteger(name)) throw new Invalid(`${path}: a key is not a string`);
    if (members.has(String(name))) throw new Invalid(`${path}: two keys are both written ${JSON.stringify(String(name))}`);
    members.set(String(name), inner(item, `.${String(name)}`));
  }
  return Object.fromEntries(members);
}

/** Sorts a set's items as the Python client does: numbers first, by value. */
function inOrder(a: unknown, b: unknown): number {
  const rank = (item: unknown): number => (typeof item === "number" ? item : Number.MAX_VALUE);
  return rank(a) - rank(b) || (sorted(a) < sorted(b) ? -1 : 1);
}

export function toJSON(value: unknown): unknown {
  return typeof value === "object" ? (value as { toJSON?: () => unknown }).toJSON?.() : undefined;
}

export function formless(value: unknown, path: string): Invalid {
  const kind = typeof value === "object" ? value?.constructor?.name : typeof value;
  return new Invalid(`${path}: ${types.isDate(value) ? "an invalid" : "a"} ${kind} has no one form in JSON; convert it, as to a string`);
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  // By shape, since a test runner's sandbox has an Object.prototype of its own.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Gives equal values the same text, whatever the order of their members. */
export function sorted(value: unknown): string {
  return JSON.stringify(value, (_, item: unknown) =>
    isPlainObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

function text(value: string, path: string): string {
  if (/\p{Surrogate}/u.test(value)) throw new Invalid(`${path}: the text has a lone surrogate`);
  return value;
}
