// Values as JSON, refusing any that would not arrive as they left.

import { Invalid } from "./error.js";

const maxDepth = 200;
export const maxBody = 16 << 20;

/**
 * Copies a value into JSON's types. Two payments must never share a form, nor
 * one payment have two. An undefined member is refused, because it is most often a
 * misspelt field; in a result, where it names nothing, `lenient` drops it.
 */
export function plain(value: unknown, path: string, lenient = false, depth = 0): unknown {
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "string") return text(value, path);
  if (typeof value === "number") return number(value, path);
  if (depth >= maxDepth) {
    throw new Invalid(`${path.slice(0, 80)}: it contains itself, or is past the limit of ${maxDepth} levels`);
  }
  if (Array.isArray(value)) return Array.from(value, (item, i) => plain(item, `${path}[${i}]`, lenient, depth + 1));
  if (value === undefined) throw new Invalid(`${path}: JSON has no undefined; pass null, or leave it out`);
  if (!isPlainObject(value)) {
    const kind = typeof value === "object" ? value.constructor?.name : typeof value;
    throw new Invalid(`${path}: a ${kind} has no one form in JSON; convert it, as to a string`);
  }
  if (Object.getOwnPropertySymbols(value).some((key) => Object.prototype.propertyIsEnumerable.call(value, key))) {
    throw new Invalid(`${path}: a key is a symbol, not a string`);
  }
  const members = Object.entries(value).filter(([, item]) => !lenient || item !== undefined);
  return Object.fromEntries(members.map(([key, item]) => [text(key, path), plain(item, `${path}.${key}`, lenient, depth + 1)]));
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

function number(value: number, path: string): number {
  if (!Number.isFinite(value)) throw new Invalid(`${path}: JSON has no ${value}`);
  // From 1e21 a number is written with an exponent, so no reader takes it for an exact integer.
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21) {
    throw new Invalid(`${path}: an integer beyond 2^53-1 may have been rounded; pass it as a string`);
  }
  return value;
}
