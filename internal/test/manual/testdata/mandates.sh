needs openssl jq
counterfoil init >log.pub
openssl genpkey -algorithm ed25519 | openssl pkey -pubout >issuer.pub
cat >allowance.json <<'END'
{"reason": "one_time", "max_amount": 2000, "currency": "usd", "checkout_session_id": "csn_1",
 "merchant_id": "acme", "expires_at": "2099-01-01T00:00:00Z"}
END
