needs curl jq
export COUNTERFOIL_LOG=$PWD/log
go_build standin "$REPO/internal/test/stripetest/standin/main.go"
sleep 3600 | ./standin >standin.json &
await test -s standin.json
upstream=$(jq -r .url standin.json)
curl -sS "$upstream/_objects" -d '{"Amount":10000}' >payment.json
swap sk_test_... sk_test_fake
swap 'gateway stripe' "gateway stripe --upstream $upstream"
swap :8788 ":$PORT2"
