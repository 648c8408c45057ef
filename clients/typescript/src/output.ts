// What a LangChain tool returned, in a form that can answer a later call.

import {
  type BaseMessageLike,
  coerceMessageLikeToMessage,
  mapChatMessagesToStoredMessages,
  mapStoredMessagesToChatMessages,
  type StoredMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { isPlainObject } from "./value.js";

interface Command {
  update?: unknown;
  goto?: unknown;
  graph?: string;
}

type Stored = { value: unknown } | { message: StoredMessage[]; call_id?: string } | { command: Command; call_id?: string };

export function encode(output: unknown, callId: string | undefined): Stored {
  if (ToolMessage.isInstance(output)) return { message: store([output]), call_id: output.tool_call_id };
  if (!isCommand(output)) return { value: Array.isArray(output) ? output.map((item: unknown) => item ?? null) : (output ?? null) };
  return { command: { update: mapMessages(output.update, store), goto: output.goto, graph: output.graph }, call_id: callId };
}

export function decode(stored: Stored, callId: string | undefined): unknown {
  if (!isPlainObject(stored)) return stored;
  // A replayed message must answer the call that is being made now.
  const first = "call_id" in stored ? stored.call_id : undefined;
  const move = ({ type, data }: StoredMessage): StoredMessage =>
    first && data.tool_call_id === first ? { type, data: { ...data, tool_call_id: callId ?? first, id: undefined } } : { type, data };
  const readdress = (messages: StoredMessage[]): unknown[] => mapStoredMessagesToChatMessages(messages.map(move));
  if ("call_id" in stored && "message" in stored) return readdress(stored.message)[0];
  if ("command" in stored) return revive({ ...stored.command, update: mapMessages(stored.command.update, readdress) });
  // Anything but a lone value was recorded by something other than this adapter.
  return Object.keys(stored).length === 1 && "value" in stored ? stored.value : stored;
}

async function revive(command: Command): Promise<unknown> {
  const { Command } = await import("@langchain/langgraph");
  return new Command(command as ConstructorParameters<typeof Command>[0]);
}

function isCommand(output: unknown): output is Command {
  return typeof output === "object" && output !== null && "lg_name" in output && output.lg_name === "Command";
}

function store(messages: BaseMessageLike[]): StoredMessage[] {
  return mapChatMessagesToStoredMessages(messages.map(coerceMessageLikeToMessage));
}

function mapMessages<M>(update: unknown, map: (messages: M[]) => unknown): unknown {
  return isPlainObject(update) && Array.isArray(update.messages) ? { ...update, messages: map(update.messages as M[]) } : update;
}
