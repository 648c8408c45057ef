counterfoil init >log.pub
swap https://hooks.example.com "http://127.0.0.1:$PORT2"
swap https://pay.example.com "https://127.0.0.1:$PORT"
