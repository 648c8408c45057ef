# One Acta receipt, signed with OpenSSL by a key made for this page.
echo '{"payload":{"tool":"pay"},"signature":{"alg":"EdDSA","kid":"k1","sig":"df0216d5956e7402d2c5f72e6752142281f028f1ce2f9469a39f5e035ca2ee3694355428243056015ae175479f5a49db40f3e5b9379f65f4c4c736c2c6e88b0a"}}' >receipts.jsonl
echo '{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k1","x":"IgGjLNxz58jl17y3v-CGAYQ4kYoS0t5BfZpwztFfwZ8"}]}' >jwks.json
