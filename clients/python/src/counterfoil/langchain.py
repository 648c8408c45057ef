"""Guards a tool for LangChain's agents and LangGraph's ToolNode."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException

from . import _output
from ._call import Handling
from ._error import Invalid, Refusal, Skip
from ._failure import Errors
from ._function import by_name
from ._intent import Intent, counting
from ._log import Log, Prepared, result_of

__all__ = ["guard_tool"]

T = TypeVar("T", bound=BaseTool)


def guard_tool(log: Log, tool: T, intent: Callable[..., Intent], *, failed: Errors = (), declined: Errors = ()) -> T:
    """Returns a copy of a tool that runs at most once for an intent.

    `intent` is called with those of the tool's arguments that it names. The model's arguments count, after
    the tool's schema has read them, unless the intent chooses its own; a payment needs `id` or `args`.
    The tool-call id never counts. A refusal reaches the model as the tool's error message.
    """
    intent_for, base = by_name(intent, None), type(tool)
    told = Handling(failed, declined, _output.encode, _output.decode, refuse_reversed=True)  # a model hears no warning
    warned = replace(told, refuse_reversed=False)

    def call(through: Callable[..., Any], act: Callable[[], Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        names = list(tool.args)  # those that the model gives, without any that are injected
        given = _defaults(tool) | dict(zip(names, args, strict=False)) | kwargs
        if isinstance(tool.args_schema, dict):  # a JSON schema passes on members that it does not list
            names = [name for name in given if name not in ("config", "run_manager") or name in names]
        stated = intent_for(given)
        found = counting(stated, {name: given[name] for name in names if name in given})
        if stated.payment and stated.id is None and stated.args is ...:
            raise Invalid("a payment needs id or args (None for none), or a model that rewords a call would pay again")
        context = replace(
            found.context, tool=found.context.tool or tool.name, event=found.context.event or _output.call_id.get()
        )
        prepared = Prepared(act, told if _output.call_id.get() else warned)
        return through(replace(found, context=context), prepared, **prepared.options)

    # The guard sits at _run, below the schema and above any handler that would turn an error into a message.
    # There `4200`, `"4200"` and a default left out are one action, and an error still has its class.
    @functools.wraps(base._run)
    def _run(_: T, /, *args: Any, **kwargs: Any) -> Any:
        return result_of(call(log.do, lambda: _checked(tool._run(*args, **kwargs)), args, kwargs))

    @functools.wraps(base._run if base._arun is BaseTool._arun else base._arun)
    async def _arun(_: T, /, *args: Any, **kwargs: Any) -> Any:
        async def act() -> Any:
            return _checked(await tool._arun(*args, **kwargs))

        return result_of(await call(log.ado, act, args, kwargs))

    def run(self: T, /, *args: Any, **kwargs: Any) -> Any:
        with _answering(tool, kwargs.get("tool_call_id")) as replies:
            replies.append(base.run(self, *args, **kwargs))
        return replies[0]

    async def arun(self: T, /, *args: Any, **kwargs: Any) -> Any:
        with _answering(tool, kwargs.get("tool_call_id")) as replies:
            replies.append(await base.arun(self, *args, **kwargs))
        return replies[0]

    methods = {"__module__": __name__, "_run": _run, "_arun": _arun, "run": run, "arun": arun}
    guarded = copy.copy(tool)
    object.__setattr__(guarded, "__class__", type(base.__name__, (base,), methods))
    return guarded


def _defaults(tool: BaseTool) -> dict[str, Any]:
    return {name: s["default"] for name, s in tool.args.items() if isinstance(s, dict) and "default" in s}


@contextmanager
def _answering(tool: BaseTool, call_id: str | None) -> Iterator[list[Any]]:
    """Turns a refusal into a message, if there is a model to read it."""
    replies: list[Any] = []
    token = _output.call_id.set(call_id)
    try:
        yield replies
    except Refusal as refusal:
        if call_id is None:
            raise
        status = "success" if isinstance(refusal, Skip) else "error"
        replies.append(ToolMessage(str(refusal), tool_call_id=call_id, name=tool.name, status=status))
    finally:
        _output.call_id.reset(token)


def _checked(output: Any) -> Any:
    if isinstance(output, ToolMessage) and output.status == "error":
        raise ToolException(output.text)
    return output
