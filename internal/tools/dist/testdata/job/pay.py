"""Pays one invoice with the Python package, and prints the result. Each charge is a line in "charges"."""

import counterfoil as cf


def charge(attempt: cf.Attempt) -> str:
    with open("charges", "a") as charges:
        print(attempt.idempotency_key, file=charges)
    return "ch_1"


print(cf.Log().do(cf.Intent("billing", "payment.send", "invoice:1042", payment=cf.Payment(4200, "USD")), charge).result)
