go_build authority "$TESTDATA/operator.go"
./authority >authority.url &
await test -s authority.url
mkdir safe keys
swap /mnt/ "$PWD/"
swap rk_live_... sk_test_fake
swap https://tsa.example "$(cat authority.url)"
swap https://hooks.example.com "http://127.0.0.1:$PORT2"
swap https://pay.example.com "https://127.0.0.1:$PORT"

anchored() { [[ $(counterfoil export) == *rfc3161* ]]; }
