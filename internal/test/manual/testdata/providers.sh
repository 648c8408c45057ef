# With $outage empty, the log has two payments that went well.
needs curl jq
export COUNTERFOIL_LOG=$PWD/log COUNTERFOIL_STRIPE_URL=http://127.0.0.1:$PORT2
counterfoil init >log.pub
go_build outage "$TESTDATA/outage.go"
./outage "$PORT2" $outage &
await listening "$PORT2"
swap rk_live_... sk_test_fake
swap https://bank.example "$COUNTERFOIL_STRIPE_URL"
