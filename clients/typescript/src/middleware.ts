/** Guards all of a LangChain agent's tools in one registration, by the rules of the MCP proxy. */

import { ToolMessage } from "@langchain/core/messages";
import { isStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { type Command, interrupt } from "@langchain/langgraph";
import { type AgentMiddleware, createMiddleware, type ToolCallRequest, ToolInvocationError } from "langchain";
import type { Members } from "./answer.js";
import { Failed } from "./error.js";
import type { Log } from "./log.js";
import { decode, encode } from "./output.js";
import { type Ruled, type Told, ToolGuard, type ToolOptions } from "./toolrule.js";

type Output = ToolMessage | Command;

/**
 * Runs each tool call at most once. A refusal reaches the model as the tool's error message.
 *
 * `task` defaults to the thread's id. A call that awaits approval interrupts the graph, unless
 * `interrupt` is false. List it last among the middleware, so that it sees each call as the tool will.
 */
export function guardMiddleware(log: Log, options: ToolOptions<ToolCallRequest> & { interrupt?: boolean }): AgentMiddleware {
  const guard = new ToolGuard(log, options);
  const described = new WeakMap<object, Ruled>();

  async function describe(tool: StructuredToolInterface): Promise<Ruled> {
    const { annotations } = (tool as { metadata?: Members }).metadata ?? {};
    const ruled = described.get(tool) ?? (await guard.describe({ name: tool.name, inputSchema: toJsonSchema(tool.schema) as Members, annotations }));
    described.set(tool, ruled);
    return ruled;
  }

  /** Shows the model the guard's own arguments. The agent lets a plain definition stand in for a tool. */
  async function offered<T>(tool: T): Promise<T | Members> {
    if (!isStructuredTool(tool as never)) return tool;
    const { name, description } = tool as StructuredToolInterface;
    const { added, schema } = await describe(tool as StructuredToolInterface);
    return added.length === 0 ? tool : { type: "function", function: { name, description, parameters: schema } };
  }

  return createMiddleware({
    name: "counterfoil",
    async wrapModelCall(request, handler) {
      const tools = await Promise.all(request.tools.map(offered));
      await guard.checkUnusedRules(request.tools.map((tool) => tool.name));
      return handler({ ...request, tools });
    },
    async wrapToolCall(request, handler) {
      const { toolCall, tool, runtime } = request;
      const ruled = tool && (await describe(tool as StructuredToolInterface));
      if (!ruled || ruled.passes) return handler(request);
      const thread = runtime.configurable?.thread_id;
      const told = await guard.call<Output>(ruled, request, {
        args: toolCall.args,
        id: toolCall.id,
        task: thread === undefined ? undefined : String(thread),
        signal: runtime.signal,
        run: async (args) => {
          try {
            return await handler({ ...request, toolCall: { ...toolCall, args } });
          } catch (error) {
            // The tool's schema has rejected the arguments, so it has not run.
            throw error instanceof ToolInvocationError && error.toolCall.id === toolCall.id ? new Failed(error.message, { cause: error }) : error;
          }
        },
        read: (output) => {
          const answers = answersTo(toolCall.id, output);
          return { text: answers.map((message) => message.text).join("\n"), isError: answers.some(({ status }) => status === "error") };
        },
        encode: (output) => encode(output, toolCall.id),
        decode: (stored) => decode(stored, toolCall.id) as Output,
      });
      if (told.answer?.code === "awaiting_approval" && options.interrupt !== false) {
        // A resume runs the call again from its top, and so asks the log again. Its value approves
        // nothing, and those of earlier resumes come back first.
        const { request: id, reason } = told.answer;
        for (;;) interrupt({ type: "counterfoil_approval", request: id, tool: toolCall.name, args: toolCall.args, reason });
      }
      return reply(request, told);
    },
  });
}

function answersTo(id: string | undefined, output: unknown): ToolMessage[] {
  const messages = (output as { update?: { messages?: unknown } } | undefined)?.update?.messages ?? output;
  return [messages].flat().filter((message): message is ToolMessage => ToolMessage.isInstance(message) && message.tool_call_id === id);
}

async function reply({ toolCall }: ToolCallRequest, { answer, refused, note }: Told<Output>): Promise<Output> {
  const message = (content: string, status: "success" | "error"): ToolMessage =>
    new ToolMessage({ content, tool_call_id: toolCall.id ?? "", name: toolCall.name, status });
  if (refused) return message(note ?? "", "error");
  let output: unknown = await answer?.result;
  if (answer?.status === "SKIP" && answersTo(toolCall.id, output).length === 0) {
    // None was kept, or another program recorded it.
    output = message(typeof output === "string" ? output : (JSON.stringify(output) ?? ""), "success");
  }
  for (const each of note ? answersTo(toolCall.id, output) : []) {
    const text = `Counterfoil: ${note}`;
    each.content = typeof each.content === "string" ? `${each.content}\n\n${text}`.trimStart() : [...each.content, { type: "text", text }];
    each.lc_kwargs.content = each.content; // what a checkpoint saves
  }
  return output as Output;
}
