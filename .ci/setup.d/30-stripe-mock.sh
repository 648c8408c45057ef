# Stripe's own mock, which checks the shape of each request.
stripe_mock=$COUNTERFOIL_TOOLS/stripe-mock-0.203.0
[ -x "$stripe_mock/stripe-mock" ] || GOBIN=$stripe_mock go install github.com/stripe/stripe-mock@v0.203.0
# A listener that is not given an address opens on every interface.
"$stripe_mock/stripe-mock" -http-addr 127.0.0.1:0 -https-addr 127.0.0.1:0 >"$CI_TMP/stripe-mock.log" 2>&1 &
stop_on_exit $!
wait_until grep 'HTTP at address' "$CI_TMP/stripe-mock.log"
COUNTERFOIL_STRIPE_MOCK=http://$(sed -n 's/.*HTTP at address: //p' "$CI_TMP/stripe-mock.log")
export COUNTERFOIL_STRIPE_MOCK
