"""Pays and refunds with Stripe's own SDK, and prints what came of each call."""

import sys
from typing import Any

import stripe

address, token = sys.argv[1:]
stripe.enable_telemetry = False
client = stripe.StripeClient(token, base_addresses={"api": address}, max_network_retries=2)
if not address.startswith("http://127.0.0.1:") or client._requestor._options.base_addresses["api"] != address:
    sys.exit("the SDK does not point at the gateway")


def pay(amount: int, **more: Any) -> stripe.PaymentIntent:
    params: Any = {"amount": amount, "currency": "usd", "confirm": True, "customer": "cus_1", **more}
    return client.v1.payment_intents.create(params)


def failure(amount: int, **more: Any) -> str:
    try:
        pay(amount, **more)
    except stripe.StripeError as e:
        assert e.error and e.headers
        return f"{e.http_status} {e.error.code} {e.headers['Counterfoil-Status']}"
    return "no error"


paid, again = pay(4200), pay(4200)
print(paid.status, str(again.id == paid.id).lower(), str(again.client_secret == paid.client_secret).lower())
print(failure(4200, description="in other words"))
refund = client.v1.refunds.create({"payment_intent": paid.id})
print(refund.amount, str(client.v1.refunds.create({"payment_intent": paid.id}).id == refund.id).lower())
print(failure(100))
print(failure(1000000, customer="cus_2"))
print(client.v1.payment_intents.retrieve(paid.id).amount)
