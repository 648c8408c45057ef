"""Guards all of a LangChain agent's tools in one registration, by the rules of the MCP proxy.

agent = create_agent(model, tools, middleware=[GuardMiddleware(log, agent="support", rules="rules.json")])
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt
from pydantic import BaseModel, ValidationError

from . import _failure
from ._answer import Answer
from ._attempt import current
from ._call import Handling
from ._error import Declined, Failed, Refusal, Warnings
from ._intent import Context, Intent, circumstances
from ._log import Log
from ._output import call_id, decode, encode, messages_of
from ._toolrule import Rules, ToolClaim, rules_text
from ._value import Copy

__all__ = ["GuardMiddleware"]

Setting = str | Callable[[ToolCallRequest], str]
"""Text, or a function that works it out for each call."""

_HINTS = ("readOnlyHint", "idempotentHint", "openWorldHint")


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Runs each tool call at most once. A refusal reaches the model as the tool's error message.

    `scope`, `task` and `mandate` stand where a tool's rule gives none; `task` defaults to the thread's id. A
    call that awaits approval interrupts the graph, unless `interrupt` is false. List it last among the
    middleware, so that it sees each call as the tool will.
    """

    def __init__(
        self,
        log: Log,
        *,
        agent: Setting,
        rules: Rules = None,
        scope: Setting = "tools",
        task: Setting | None = None,
        mandate: Setting | None = None,
        lease: float = 300,
        wait: float = 0,
        interrupt: bool = True,
    ) -> None:
        super().__init__()
        self._log, self._rules, self._interrupt = log, rules_text(rules), interrupt
        self._settings = agent, scope, task, mandate
        self._lease, self._wait = lease, wait
        self._handling = Handling(encode=encode, decode=decode)
        self._warnings = Warnings()
        self._checked: set[str] = set()
        self._described: dict[str, tuple[BaseTool, dict[str, Any], dict[str, Any]]] = {}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return handler(self._offering(request))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]) -> Any:
        return await handler(await asyncio.to_thread(self._offering, request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        turn = self._turn(request)
        if turn is None:
            return handler(request)

        def act(_: object) -> Any:
            try:
                output = handler(turn.authorized())
            except Exception as error:
                turn.sort_error(error)
                raise
            return turn.sort(output)

        with turn.answering():
            turn.check()
            turn.answered(self._log._call_for(turn.claim, self._handling).run(act))
        return turn.reply

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]) -> Any:
        turn = await asyncio.to_thread(self._turn, request)
        if turn is None:
            return await handler(request)

        async def act(_: object) -> Any:
            try:
                output = await handler(turn.authorized())
            except Exception as error:
                await asyncio.to_thread(turn.sort_error, error)
                raise
            return await asyncio.to_thread(turn.sort, output)

        with turn.answering():
            turn.check()
            turn.answered(await self._log._call_for(turn.claim, self._handling).arun(act))
        return turn.reply

    def _describe(self, tool: BaseTool) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the tool as MCP would list it, and what the rules make of it."""
        known = self._described.get(tool.name)
        if known is None or known[0] is not tool:
            hints = {name: value for name, value in (tool.metadata or {}).items() if name in _HINTS}
            schema = convert_to_openai_tool(tool)["function"].get("parameters", {})
            entry = Copy().of({"name": tool.name, "inputSchema": schema, "annotations": hints}, tool.name)
            ruled = self._log._service.post("/v1/tools/describe", {"rules": self._rules, "tool": entry})
            known = self._described[tool.name] = tool, entry, ruled
        return known[1], known[2]

    def _offering(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """Shows the model the guard's own arguments, such as the one that repeats an action on purpose."""

        def offered(tool: Any) -> Any:
            if not isinstance(tool, BaseTool):
                return tool
            entry, ruled = self._describe(tool)
            if ruled["input_schema"] == entry["inputSchema"]:
                return tool
            function = {"name": tool.name, "description": tool.description, "parameters": ruled["input_schema"]}
            return {"type": "function", "function": function}

        tools = [offered(tool) for tool in request.tools]
        if self._described:  # so the service has accepted the rules
            self._check_unused_rules(request.tools)
        return request.override(tools=tools)

    def _check_unused_rules(self, tools: list[Any]) -> None:
        """A misspelt name would leave a payment without its rule."""
        if self._rules == "stripe":  # they cover several versions of Stripe's tools
            return
        names = {tool.name for tool in tools if isinstance(tool, BaseTool)}
        unused = ", ".join(sorted(json.loads(self._rules).get("tools", {}).keys() - names - {"*"}))
        if unused and names != self._checked:
            for name in names:  # the service refuses a tool for which one of them was meant
                asked = {"rules": self._rules, "tool": self._described[name][1], "tools": sorted(names)}
                self._log._service.post("/v1/tools/describe", asked)
            self._checked = names
            risk = "if one is misspelt, its tool has no rule, and a reworded retry acts again"
            self._warnings.once("rules", f"the rules name tools that the agent does not have: {unused}; {risk}")

    def _turn(self, request: ToolCallRequest) -> _Turn | None:
        """Returns None for a tool that passes, or that the agent does not have."""
        if request.tool is None:
            return None
        entry, ruled = self._describe(request.tool)
        if ruled["mode"] == "pass":
            return None
        agent, scope, task, mandate = (each(request) if callable(each) else each for each in self._settings)
        thread = (request.runtime.config.get("configurable") or {}).get("thread_id")
        context = Context(task=task or (thread and str(thread)), event=request.tool_call["id"] or None)
        others = circumstances(Intent("", "", "", context=context, mandate=mandate, lease=self._lease, wait=self._wait))
        # The service judges the arguments, so that a bad one reaches the model in words.
        same = {"rules": self._rules, "tool": entry, "agent_id": agent, "scope": scope}
        same["arguments"] = Copy().of(request.tool_call["args"], "args")
        claim = ToolClaim(self._log._service, self._log._lookups, same, others, self._lease, self._wait)
        added = ruled["input_schema"].get("properties", {}).keys() - entry["inputSchema"].get("properties", {}).keys()
        return _Turn(request, claim, added, self._interrupt)


def _dropped(tool: BaseTool, args: dict[str, Any]) -> set[str]:
    """Returns the arguments that the tool's schema would drop in silence."""
    whole = tool.get_input_schema()  # with the arguments that are injected
    if not issubclass(whole, BaseModel) or whole.model_config.get("extra", "ignore") != "ignore":
        return set()
    return args.keys() - whole.model_fields.keys() - tool.args.keys()


class _Rejected(Exception):
    """The tool's schema does not take the arguments."""


class _Turn:
    """One tool call, and the reply that the model gets."""

    def __init__(self, request: ToolCallRequest, claim: ToolClaim, added: set[str], interrupts: bool) -> None:
        self._request, self._added, self._interrupts = request, added, interrupts
        self.claim = claim
        self.reply: Any = None

    def check(self) -> None:
        """Arguments that the schema rejects claim nothing. Once claimed, that error would prove nothing."""
        tool = self._request.tool
        schema = tool and tool.tool_call_schema
        given = {name: value for name, value in self._request.tool_call["args"].items() if name not in self._added}
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            if stray := sorted(_dropped(tool, given) if tool else ()):  # each would make a retry a new action
                raise _Rejected(f"the tool did not run: it has no argument {', '.join(stray)}")
            try:
                schema.model_validate(given)
            except ValidationError as error:
                faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
                raise _Rejected(f"the tool did not run: {'; '.join(faults)}") from None

    def authorized(self) -> ToolCallRequest:
        arguments = self.claim.reply.get("arguments") or {}
        if current()._key in str(arguments):  # the tool gets the key, so an interrupt may come after its effect
            current()._key_read = True
        return self._request.override(tool_call={**self._request.tool_call, "args": arguments})

    def sort(self, output: Any) -> Any:
        answers = [message for message in messages_of(output) if message.tool_call_id == call_id.get()]
        self.claim.sort("\n".join(m.text for m in answers), any(m.status == "error" for m in answers))
        return output

    def sort_error(self, error: Exception) -> None:
        """Leaves alone an error that already says what it proves."""
        if not (_failure.steers(error) or isinstance(error, Failed | Declined) or current()._sends.status):
            self.claim.sort(_failure.describe(error).removeprefix(f"{type(error).__name__}: "), True, error)

    def answered(self, answer: Answer) -> None:
        self.reply = answer.result
        note = self.claim.reply.get("note")
        if answer.status == "SKIP" and not messages_of(self.reply):  # none was kept, or another program recorded it
            self.reply = self._message("" if self.reply is None else str(self.reply), "success")
        for message in messages_of(self.reply) if note else ():
            if message.tool_call_id == call_id.get():
                block = f"Counterfoil: {note}"
                if isinstance(message.content, str):
                    message.content = f"{message.content}\n\n{block}".lstrip()
                else:
                    message.content = [*message.content, {"type": "text", "text": block}]

    @contextmanager
    def answering(self) -> Iterator[None]:
        token = call_id.set(self._request.tool_call["id"])
        try:
            yield
        except Refusal as refusal:
            if refusal.answer.code == "awaiting_approval" and self._interrupts:
                self._await_approval(refusal.answer)
            said = self.claim.reply.get("status") != "PROCEED" and self.claim.reply.get("note")
            self.reply = self._message(said or str(refusal), "error")
        except (_Rejected, Failed, Declined) as error:
            self.reply = self._message(str(error), "error")
        finally:
            call_id.reset(token)

    def _await_approval(self, answer: Answer) -> None:
        """A resume runs the call again from its top, and so asks the log again. Its value approves nothing."""
        call = self._request.tool_call
        asked = {"request": answer.request, "tool": call["name"], "args": call["args"], "reason": answer.reason}
        while True:  # the values of earlier resumes come back first
            interrupt({"type": "counterfoil_approval", **asked})

    def _message(self, text: str, status: str) -> ToolMessage:
        call = self._request.tool_call
        return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status=status)
