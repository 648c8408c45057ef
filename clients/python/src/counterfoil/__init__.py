"""Let an agent take an irreversible action once, and prove what happened.

log = counterfoil.Log("path/to/log")

@log.guard(lambda invoice: counterfoil.Intent("billing", "payment.send", f"invoice:{invoice}"))
def pay(invoice: str, cents: int) -> str:
    return bank.send(cents, key=counterfoil.current().idempotency_key)
"""

from ._answer import Answer, Limit
from ._attempt import Attempt, current
from ._error import Conflict, Declined, Denied, Error, Failed, Invalid, Pending, Refusal, Skip, Unavailable, Unknown
from ._intent import Context, Intent, Payment
from ._log import Log

__all__ = [
    "Answer",
    "Attempt",
    "Conflict",
    "Context",
    "Declined",
    "Denied",
    "Error",
    "Failed",
    "Intent",
    "Invalid",
    "Limit",
    "Log",
    "Payment",
    "Pending",
    "Refusal",
    "Skip",
    "Unavailable",
    "Unknown",
    "current",
]
