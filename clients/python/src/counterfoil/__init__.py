"""Let an agent take an irreversible action once, and prove what happened.

log = counterfoil.Log("path/to/log")

def intent(invoice: str, cents: int) -> counterfoil.Intent:
    payment = counterfoil.Payment(cents, "USD", provider="bank")
    return counterfoil.Intent("billing", "payment.send", invoice, id=f"pay-{invoice}", args=None, payment=payment)

@log.guard(intent)
def pay(invoice: str, cents: int) -> str:
    return bank.send(cents, key=counterfoil.current().idempotency_key)
"""

from ._answer import Answer, Limit
from ._attempt import Attempt, current
from ._endorsement import Signer
from ._error import (
    Conflict,
    CounterfoilWarning,
    Declined,
    Denied,
    Error,
    Failed,
    Invalid,
    NotFound,
    Pending,
    Refusal,
    Reversed,
    Skip,
    Unavailable,
    Unknown,
)
from ._intent import Context, Intent, Payment
from ._log import Log
from ._provider import Evidence, Provider, Query, Record
from ._record import Account, Action, Ledger, Reconciled, Request, TrackRecord

__all__ = [
    "Account",
    "Action",
    "Answer",
    "Attempt",
    "Conflict",
    "Context",
    "CounterfoilWarning",
    "Declined",
    "Denied",
    "Error",
    "Evidence",
    "Failed",
    "Intent",
    "Invalid",
    "Ledger",
    "Limit",
    "Log",
    "NotFound",
    "Payment",
    "Pending",
    "Provider",
    "Query",
    "Reconciled",
    "Record",
    "Refusal",
    "Request",
    "Reversed",
    "Signer",
    "Skip",
    "TrackRecord",
    "Unavailable",
    "Unknown",
    "current",
]
