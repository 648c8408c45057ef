"""The recipe in docs/agents/frameworks.md, on the real SDK with a scripted model."""

import asyncio

from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage, function_tool
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

import counterfoil as cf


class Scripted(Model):
    def __init__(self, *call_ids):
        self.call_ids = list(call_ids)

    async def get_response(self, *_, **__):
        if self.call_ids:
            arguments = '{"invoice":"1","cents":4200}'
            item = ResponseFunctionToolCall(
                type="function_call", name="pay", arguments=arguments, call_id=self.call_ids.pop()
            )
        else:
            text = ResponseOutputText(type="output_text", text="done", annotations=[])
            item = ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=[text])
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


def test_a_new_call_id_charges_once(log):
    charges = []

    def intent(invoice, cents):
        return cf.Intent("billing", "payment.send", invoice, id=invoice, args=None, payment=cf.Payment(cents, "USD"))

    @function_tool
    @log.guard(intent)
    async def pay(invoice: str, cents: int) -> str:
        """Pays an invoice."""
        charges.append(cf.current().idempotency_key)
        return "paid"

    agent = Agent(name="billing", model=Scripted("a", "b"), tools=[pay])
    run = asyncio.run(Runner.run(agent, "pay", run_config=RunConfig(tracing_disabled=True)))
    assert [item.output for item in run.new_items if item.type == "tool_call_output_item"] == ["paid", "paid"]
    assert len(charges) == 1
