"""LangChain's agent, driven by a scripted model, with all its tools guarded by rules."""

import asyncio
import json
import re
import subprocess

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from test_langchain import THREAD, Scripted, asks, call, replies

import counterfoil as cf
from counterfoil.middleware import GuardMiddleware

PAY = {
    "scope": "invoice:{invoice}",
    "id": "{invoice}",
    "ignore": ["memo"],
    "payment": {"amount": "{cents}", "currency": "USD", "provider": "bank", "up_to": True},
    "key": "key",
    "provider_id": "id",
    "failed": ["^Rate limit"],
}
RULES = {"tools": {"search": {"mode": "pass"}, "pay": PAY}}


class Rig:
    def __init__(self, log, style):
        self.log, self.style, self.ran, self.errors, self.offered = log, style, [], [], []

    def agent(self, *script, rules=RULES, **options):
        @tool
        def pay(invoice: str, cents: int, memo: str = "", key: str = "") -> dict:
            """Pays an invoice."""
            self.ran.append((cents, key))
            if self.errors:
                raise self.errors.pop(0)
            return {"id": f"t{len(self.ran)}"}

        @tool
        def mail(to: str) -> str:
            """Sends a mail."""
            self.ran.append(to)
            return "sent"

        @tool
        def search(to: str) -> str:
            """Reads."""
            self.ran.append("search")
            return "found"

        class Model(Scripted):
            def bind_tools(model, tools, **_):
                self.offered = tools
                return model

        log = self.log
        guard = GuardMiddleware(log, agent="billing", rules=rules, **options)
        model = Model(messages=iter([*script, "done"]))
        return create_agent(model, [pay, mail, search], middleware=[guard], checkpointer=InMemorySaver())

    def run(self, agent, given=None):
        given = given or {"messages": ["go"]}
        return agent.invoke(given, THREAD) if self.style == "sync" else asyncio.run(agent.ainvoke(given, THREAD))

    def said(self, agent, given=None):
        return [f"{status} {content}" for _, status, content in replies(self.run(agent, given))]


@pytest.fixture(params=["sync", "async"])
def rig(log, request):
    return Rig(log, request.param)


def to(name, id, **more):
    return asks({"type": "tool_call", "name": name, "id": id, "args": {"to": "ann"} | more})


def test_one_registration_guards_every_tool(rig, tmp_path):
    (tmp_path / "rules.json").write_text(json.dumps(RULES), encoding="utf-8-sig")
    script = [asks(call("a")), asks(call("b", cents="4200", memo="again")), asks(call("c", cents=4500))]
    script += [to("search", "d"), to("search", "e"), to("mail", "f"), to("mail", "g")]
    said = rig.said(rig.agent(*script, rules=tmp_path / "rules.json"))
    paid = next(rig.log.list(type="pay"))
    assert rig.ran == [(4200, paid.idempotency_key), "search", "search", "ann"]
    assert (paid.provider_id, paid.task, len(rig.log.ledger("1").done)) == ("t1", "1", 2)
    assert said[0] == 'success {"id": "t1"}' and said[1].startswith(said[0] + "\n\nCounterfoil: this is a replay")
    assert said[2].startswith("error CONFLICT")


def test_the_model_can_repeat_on_purpose(rig):
    said = rig.said(rig.agent(to("mail", "a"), to("mail", "b")))
    [definition] = [each["function"] for each in rig.offered if isinstance(each, dict)]
    assert (definition["name"], list(definition["parameters"]["properties"])) == ("mail", ["to", "counterfoil_repeat"])
    again = {"counterfoil_repeat": re.findall("[0-9a-f]{64}", said[1])[-1]}
    rig.run(rig.agent(to("mail", "c", **again), to("mail", "d", **again)))
    assert rig.ran == ["ann", "ann"]


def test_errors_are_sorted_by_the_rules(rig):
    rig.errors = [RuntimeError("Rate limit hit"), TimeoutError("504")]
    said = rig.said(rig.agent(asks(call("a", cents="lots")), *(asks(call(id)) for id in "bcd")))
    assert [text[:13] for text in said] == ["error the too", "error Rate li", "error UNKNOWN", "error UNKNOWN"]
    assert len(rig.ran) == 2


def test_approval_is_an_interrupt_and_only_the_log_can_give_it(rig, desk):
    private, public = desk.key_pair()
    limits = "--currency=USD", "--budget=3000", "--approve-above=10", "--approver", public
    desk.run("mandate", "issue", "--agent=billing", *limits)
    agent = rig.agent(asks(call("a")))
    [asked] = rig.run(agent)["__interrupt__"]
    assert (asked.value["type"], asked.value["args"]["cents"]) == ("counterfoil_approval", 4200)
    assert "__interrupt__" in rig.run(agent, Command(resume="yes")) and rig.ran == []
    assert asked.value["request"] in rig.said(rig.agent(asks(call("b")), interrupt=False))[0]

    desk.run("approve", asked.value["request"], "--key", private, "--yes")
    [said] = rig.said(agent, Command(resume="yes"))
    assert ([cents for cents, _ in rig.ran], said.endswith("lowered cents to 3000")) == ([3000], True)


def test_a_call_has_the_name_that_the_mcp_proxy_gives_it(rig, desk, tmp_path):
    rig.run(rig.agent(asks(call("a"))))
    (tmp_path / "rules.json").write_text(json.dumps(RULES))
    server = """jq -c --unbuffered 'select(.id) | {jsonrpc, id, result: {tools: [], content: []}}'"""
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "pay", "arguments": call("")["args"]},
    }
    flags = "--log", desk.folder, "mcp", "--agent=billing", "--rules", tmp_path / "rules.json"
    proxy = subprocess.run(
        ["counterfoil", *flags, "--", "sh", "-c", server],
        input=json.dumps(request) + "\n",
        capture_output=True,
        text=True,
    )
    assert "SKIP" in proxy.stdout and len(desk.actions()) == 1


def test_bad_rules_stop_the_agent_before_any_tool_runs(rig):
    with pytest.raises(cf.Invalid, match="mode must be"):
        rig.run(rig.agent(to("mail", "a"), rules={"tools": {"mail": {"mode": "twice"}}}))
    assert rig.ran == []


def test_tool_calls_are_signed(desk):
    desk.run("mandate", "issue", "--id=m", "--agent=billing", "--currency=USD")
    rules = {"tools": {"search": {"mode": "always"}, "pay": PAY | {"mandate": "m"}}}
    with cf.Log(desk.folder, agent_key=desk.trust()) as log:
        rig = Rig(log, "sync")
        rig.errors = [RuntimeError("Rate limit hit")]
        script = [asks(call("a")), asks(call("b", cents=4200.0)), asks(call("c")), to("search", "d"), to("mail", "e")]
        said = rig.said(rig.agent(*script, rules=rules))
        rig.run(rig.agent(to("mail", "f", counterfoil_repeat=next(log.list(type="mail")).action_ref), rules=rules))
        rig.run(rig.agent(to("mail", "g", to="bob"), rules="stripe"))
    assert [text.split()[0] for text in said] == ["error"] + ["success"] * 4
    assert rig.ran[2:] == ["search", "ann", "ann", "bob"]
    desk.verify()
