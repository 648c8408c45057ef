needs COUNTERFOIL_STRIPE_PYTHON
python() { PYTHONPATH=$REPO/clients/python/src "$COUNTERFOIL_STRIPE_PYTHON" "$@"; }
. "$TESTDATA/gateway.sh"
curl -sS "$upstream/_objects" -d '{"Amount":100000}' >payment.json
