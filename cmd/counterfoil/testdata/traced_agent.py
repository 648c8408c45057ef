"""Pays with Stripe's own SDK inside a trace, as its HTTP instrumentation would."""

import sys

import stripe

address, token, traceparent = sys.argv[1:]
stripe.enable_telemetry = False
client = stripe.StripeClient(token, base_addresses={"api": address})
if not address.startswith("http://127.0.0.1:") or client._requestor._options.base_addresses["api"] != address:
    sys.exit("the SDK does not point at the gateway")

paid = client.v1.payment_intents.create(
    {"amount": 4200, "currency": "usd", "confirm": True, "customer": "cus_1", "description": "a private memo"},
    {"headers": {"traceparent": traceparent}},
)
print(paid.status)
