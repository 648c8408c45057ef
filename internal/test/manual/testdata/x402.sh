# A seller that takes any payment, and a payment that nobody signed.
needs jq curl python3
counterfoil init >log.pub
token=0x$(printf %040d 1) seller=0x$(printf %040d 2) url=http://127.0.0.1:$PORT2/
asset=eip155:84532/erc20:$token
jq -jn --arg token "$token" --arg to "$seller" --arg from "0x$(printf %040d 3)" --arg nonce "0x$(printf %064d 4)" '{
	x402Version: 2,
	accepted: {scheme: "exact", network: "eip155:84532", amount: "1000", asset: $token, payTo: $to,
		maxTimeoutSeconds: 600, extra: {name: "Test", version: "2"}},
	payload: {signature: "0x01", authorization: {$from, $to, $nonce, value: "1000",
		validAfter: "0", validBefore: (now + 600 | floor | tostring)}}
} | @base64' >payment.txt
python3 -m http.server --bind 127.0.0.1 "$PORT2" >/dev/null 2>&1 &
await listening "$PORT2"
swap https://base.node.example/ "$url"
swap https://polygon.node.example/ "$url"
