"""Slips in the rules, or in a model's call, that would let a tool act twice."""

import pytest
from test_middleware import PAY, Rig, to

import counterfoil as cf


@pytest.fixture
def rig(log):
    return Rig(log, "sync")


def test_an_argument_that_the_tool_lacks_makes_no_new_action(rig):
    said = rig.said(rig.agent(to("mail", "a"), to("mail", "b", why="no reply")))
    assert (rig.ran, said[1]) == (["ann"], "error the tool did not run: it has no argument why")


def test_a_rule_for_no_tool_warns(rig):
    with pytest.warns(cf.CounterfoilWarning, match="the agent does not have: refund;"):
        rig.run(rig.agent(rules={"tools": {"refund": PAY, "mail": {}, "*": {}}}))


def test_a_misspelt_rule_is_refused(rig):
    with pytest.raises(cf.Invalid, match='"Pay", which is no tool'):
        rig.run(rig.agent(rules={"tools": {"Pay": PAY, "mail": {}, "*": {}}}))


@pytest.mark.parametrize("rule", [{"ignore": ["too"]}, {"args": ["too.name"]}])
def test_a_rule_for_an_argument_that_the_tool_lacks_is_refused(rig, rule):
    with pytest.raises(cf.Invalid, match=r'the argument "too.*", which the tool does not have'):
        rig.run(rig.agent(to("mail", "a"), rules={"tools": {"mail": rule}}))
    assert rig.ran == []
