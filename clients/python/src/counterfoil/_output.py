"""What a LangChain tool returned, in a form that can answer a later call."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from langchain_core.messages import ToolMessage, convert_to_messages, messages_from_dict, messages_to_dict

call_id: ContextVar[str | None] = ContextVar("counterfoil.tool_call_id", default=None)
"""The id of the tool call that is being answered."""


def messages_of(output: Any) -> list[ToolMessage]:
    """Returns the tool messages in a message or a Command."""
    update = getattr(output, "update", None)
    messages = update.get("messages", []) if isinstance(update, dict) else [output]
    return [each for each in (messages if isinstance(messages, list) else [messages]) if isinstance(each, ToolMessage)]


def encode(output: Any) -> dict[str, Any]:
    """Says which of the things that a tool may return this is."""
    if isinstance(output, ToolMessage):
        return {"message": messages_to_dict([output])}
    if isinstance(output, tuple):
        return {"tuple": output}
    if type(output).__name__ != "Command" or not type(output).__module__.startswith("langgraph."):
        return {"value": output}
    update = output.update
    if isinstance(update, dict) and "messages" in update:
        update = update | {"messages": messages_to_dict(convert_to_messages(update["messages"]))}
    return {"command": {"update": update, "goto": output.goto, "graph": output.graph}, "call_id": call_id.get()}


def decode(stored: Any) -> Any:
    match stored:
        case {"value": value} if len(stored) == 1:
            return value
        case {"tuple": list(items)}:
            return tuple(items)
        case {"message": [{"data": {"tool_call_id": first}}] as messages}:
            return _readdressed(messages, first)[0]
        case {"command": {"update": update} as command, "call_id": first}:
            from langgraph.types import Command

            if isinstance(update, dict) and "messages" in update:
                update = update | {"messages": _readdressed(update["messages"], first)}
            return Command(**command | {"update": update})
    return stored  # something other than this adapter recorded it


def _readdressed(stored: list[Any], first: str | None) -> list[Any]:
    """A replayed message must answer the call that is being made now."""
    messages = messages_from_dict(stored)
    for message in messages:
        if isinstance(message, ToolMessage) and message.tool_call_id == first:
            message.tool_call_id, message.id = call_id.get() or message.tool_call_id, None
    return messages
