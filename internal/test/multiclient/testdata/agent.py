"""The Python racer. It pays once for each line of stdin, and prints what came of it."""

import sys
import urllib.request

import counterfoil as cf

log = cf.Log(sys.argv[1], binary=sys.argv[3])
bank = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@log.guard(
    lambda invoice, cents: cf.Intent(
        "billing", "payment.send", f"invoice:{invoice}", args=None, payment=cf.Payment(cents, "USD"), wait=0.3
    )
)
def pay(invoice: str, cents: int) -> str:
    with bank.open(sys.argv[2], data=cf.current().idempotency_key.encode()) as reply:
        return str(reply.read().decode())


log.do(cf.Intent("python", "start", "race"), lambda _: None)
print(log._service._sidecar._process.pid, flush=True)  # the process that has the log open
for _ in sys.stdin:
    try:
        print("done", pay("1042", 4200), flush=True)
    except cf.Refusal as refusal:
        print(refusal, flush=True)
