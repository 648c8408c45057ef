"""The real frameworks, driven by a scripted model."""

import asyncio
import copy
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel

import counterfoil as cf
from counterfoil.langchain import guard_tool

THREAD = {"configurable": {"thread_id": "1"}}


class Scripted(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def intent(invoice, cents):
    return cf.Intent("billing", "payment.send", f"invoice:{invoice}", args=None, payment=cf.Payment(cents, "USD"))


def call(id, **args):
    return {"type": "tool_call", "name": "pay", "id": id, "args": {"invoice": "1", "cents": 4200} | args}


def asks(*calls):
    return AIMessage("", tool_calls=list(calls))


def replies(state):
    return [(m.tool_call_id, m.status, m.content) for m in state["messages"] if isinstance(m, ToolMessage)]


@pytest.fixture(params=["sync", "async", "sync tool in an async graph"])
def rig(request, log):
    class Rig:
        def __init__(self):
            self.charges = []

        def charge(self):
            self.charges.append(cf.current().idempotency_key)
            return "paid"

        def tool(self, act, intent=intent, **options):
            def pay(invoice: str, cents: int, memo: str = "") -> str:
                """Pays an invoice."""
                return act()

            async def apay(invoice: str, cents: int, memo: str = "") -> str:
                return act()

            made = StructuredTool.from_function(pay, apay if request.param == "async" else None, **options)
            return guard_tool(log, made, intent)

        def agent(self, tool, *script):
            return create_agent(Scripted(messages=iter([*script, "done"])), [tool], checkpointer=InMemorySaver())

        def graph(self, node, **options):
            builder = StateGraph(MessagesState).add_node("tools", node, **options).add_edge(START, "tools")
            return builder.compile(checkpointer=InMemorySaver())

        def run(self, graph, given):
            given = given if isinstance(given, Command) else {"messages": [given]}
            return graph.invoke(given, THREAD) if request.param == "sync" else asyncio.run(graph.ainvoke(given, THREAD))

    return Rig()


def test_a_new_tool_call_id_charges_once(rig, desk):
    script = asks(call("a")), asks(call("b", cents="4200", memo="again"), call("c"))
    state = rig.run(rig.agent(rig.tool(rig.charge), *script), "pay")
    assert replies(state) == [(id, "success", "paid") for id in "abc"]
    assert len(rig.charges) == 1
    assert desk.receipts("authorization")[0]["context"] == {"event": "a", "tool": "pay"}


def test_a_resume_charges_once(rig):
    pay = rig.tool(rig.charge)

    def node(_):
        reply = pay.invoke(call("a"))
        interrupt("go on?")
        return {"messages": [reply]}

    graph = rig.graph(node)
    assert "__interrupt__" in rig.run(graph, "pay")
    assert replies(rig.run(graph, Command(resume="yes"))) == [("a", "success", "paid")]
    assert len(rig.charges) == 1


def test_a_retry_policy_charges_once(rig):
    before, after = [cf.Failed("429")], [ConnectionError("after the charge")]

    def act():
        if before:
            raise before.pop()
        return rig.charge()

    def flaky(request, execute):
        reply = execute(request)
        if after:
            raise after.pop()
        return reply

    node = ToolNode([rig.tool(act)], wrap_tool_call=flaky)
    graph = rig.graph(node, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    assert replies(rig.run(graph, asks(call("a")))) == [("a", "success", "paid")]
    assert (len(rig.charges), before, after) == (1, [], [])


def test_an_interrupt_before_the_key_is_read_lets_the_resume_run(rig, desk):
    agent = rig.agent(rig.tool(lambda: interrupt("pay?") and rig.charge()), asks(call("a")))
    with pytest.warns(cf.CounterfoilWarning, match="done twice"):
        assert "__interrupt__" in rig.run(agent, "pay")
    assert (rig.charges, desk.states()) == ([], ["failed"])
    assert replies(rig.run(agent, Command(resume="yes"))) == [("a", "success", "paid")]
    assert len(rig.charges) == 1


def test_an_interrupt_after_the_key_is_read_is_unknown(rig, desk):
    agent = rig.agent(rig.tool(lambda: rig.charge() and interrupt("fine?")), asks(call("a")))
    assert "__interrupt__" in rig.run(agent, "pay")
    [(_, status, content)] = replies(rig.run(agent, Command(resume="yes")))
    assert (status, content[:7], len(rig.charges), desk.states()) == ("error", "UNKNOWN", 1, ["unknown"])


@pytest.mark.filterwarnings("error::counterfoil.CounterfoilWarning")
def test_the_documented_way_to_interrupt_sends_one_mail(rig, log):
    sent = []

    @log.guard(lambda ticket: cf.Intent("support", "mail.send", ticket, id=f"mail-{ticket}"))
    def send(ticket: str) -> None:
        sent.append(ticket)

    @tool
    def pay(ticket: str) -> str:
        """Asks, mails and asks again."""
        interrupt("send it?")
        send(ticket)
        return interrupt("close the ticket?")

    agent = rig.agent(pay, asks(call("a", ticket="1")))
    rig.run(agent, "pay")
    assert "__interrupt__" in rig.run(agent, Command(resume="yes"))
    assert (replies(rig.run(agent, Command(resume="closed"))), sent) == ([("a", "success", "closed")], ["1"])


def test_the_model_hears_that_a_payment_was_refunded(rig, log):
    pay = rig.tool(rig.charge)
    pay.invoke(call("a"))
    [paid] = log.list()
    log.do(cf.Intent("billing", "refund", "1", payment=cf.Payment(4200, "USD"), reverses=paid.action_ref), str)
    reply = copy.deepcopy(pay).invoke(call("b"))
    assert (reply.status, "given back" in reply.content) == ("error", True)


def test_a_handled_error_is_no_success_and_pauses_the_re_plan(rig):
    def time_out():
        rig.charge()
        raise ToolException("504")

    script = asks(call("a")), asks(call("b")), asks(call("c", cents=4300))
    state = rig.run(rig.agent(rig.tool(time_out, handle_tool_error=True), *script), "pay")
    assert [content.split(":")[0] for _, _, content in replies(state)] == ["UNKNOWN", "UNKNOWN", "DENIED"]
    assert len(rig.charges) == 1


def test_arguments_that_the_schema_rejects_claim_nothing(rig, desk):
    state = rig.run(rig.agent(rig.tool(rig.charge), asks(call("a", cents="lots"))), "pay")
    assert (replies(state)[0][1], desk.actions()) == ("error", [])


def test_a_command_is_replayed_to_the_new_call(rig, log):
    class Line(BaseModel):
        sku: str

    @tool
    def pay(
        invoice: str, cents: int, line: Line, id: Annotated[str, InjectedToolCallId], runtime: ToolRuntime
    ) -> Command:
        """Pays an invoice."""
        return Command(update={"messages": [ToolMessage(rig.charge(), tool_call_id=id)]})

    script = (asks(call(id, line={"sku": "x"})) for id in "ab")
    state = rig.run(rig.agent(guard_tool(log, pay, intent), *script), "pay")
    assert (replies(state), len(rig.charges)) == ([(id, "success", "paid") for id in "ab"], 1)


def test_a_tool_class_with_an_artifact(rig, log):
    class Pay(BaseTool):
        name: str = "pay"
        description: str = "Pays an invoice."
        response_format: str = "content_and_artifact"

        def _run(self, invoice: str, cents: int, run_manager=None):
            return rig.charge(), {"id": "ch_1"}

    guarded = guard_tool(log, Pay(), intent)
    assert guarded.args == Pay().args
    state = rig.run(rig.agent(guarded, asks(call("a")), asks(call("b"))), "pay")
    assert [m.artifact for m in state["messages"] if isinstance(m, ToolMessage)] == [{"id": "ch_1"}] * 2
    assert len(rig.charges) == 1


def test_a_tool_with_a_json_schema_counts_every_argument(rig, log):
    schema = {"type": "object", "properties": {"invoice": {"type": "string"}, "cents": {"type": "integer"}}}
    pay = StructuredTool(name="pay", description="Pays.", args_schema=schema, func=lambda **_: rig.charge())
    guarded = guard_tool(log, pay, lambda: cf.Intent("billing", "mail.send", "ticket:7"))
    rig.run(rig.agent(guarded, asks(call("a")), asks(call("b")), asks(call("c", to="x"))), "pay")
    assert len(rig.charges) == 2


def test_a_default_left_out_changes_nothing(rig):
    guarded = rig.tool(rig.charge, intent=lambda: cf.Intent("billing", "mail.send", "ticket:7"))
    rig.run(rig.agent(guarded, asks(call("a")), asks(call("b", cents="4200", memo=""))), "pay")
    assert len(rig.charges) == 1


def test_a_payment_must_say_what_names_it(rig):
    def paying(**more):
        return rig.tool(rig.charge, intent=lambda: cf.Intent("a", "pay", "1", payment=cf.Payment(1, "USD"), **more))

    with pytest.raises(cf.Invalid, match="needs id or args"):
        paying().invoke(call("a"))
    state = rig.run(rig.agent(paying(id="1"), asks(call("a")), asks(call("b", memo="again"))), "pay")
    assert ([content.split(":")[0] for _, _, content in replies(state)], len(rig.charges)) == (["paid", "CONFLICT"], 1)
