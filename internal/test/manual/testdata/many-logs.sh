source "$TESTDATA/postgres.sh"
psql "postgres://postgres@127.0.0.1:$PORT2/postgres" -c 'CREATE ROLE counterfoil_owner LOGIN' -c 'CREATE ROLE counterfoil LOGIN' \
	-c 'CREATE DATABASE payments OWNER counterfoil_owner'

# grant runs the block of postgres.md that the page links to.
grant() {
	grep '^GRANT .* ON counterfoil_log' "$REPO/docs/operators/postgres.md" |
		psql "postgres://counterfoil_owner@127.0.0.1:$PORT2/payments" -v ON_ERROR_STOP=1
}

# The tenant's provider and channel are a closed port. Under --logs, only a log's own file can say so.
unset COUNTERFOIL_STRIPE_URL
swap https://hooks.example.com http://127.0.0.1:1
swap 'provider: stripe' $'provider: stripe\nstripe-url: http://127.0.0.1:1'
