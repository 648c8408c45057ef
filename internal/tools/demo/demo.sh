#!/bin/sh
# A tour of the real commands, in a temporary folder. It checks each result.
set -eu

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
trap 'exit 130' INT TERM
cd "$folder"
unset COUNTERFOIL_SIGNER COUNTERFOIL_ACTOR
export COUNTERFOIL_LOG="$folder/log"

# The provider is a stand-in that catches no duplicates: each call is a charge.
cat > pay.sh <<'END'
#!/bin/sh
echo "$COUNTERFOIL_IDEMPOTENCY_KEY" >> charges
if [ -e crash ]; then
	rm crash
	kill -9 "$PPID"
	exit
fi
echo "{\"charge\":\"ch_$(grep -c '' charges)\"}"
END
: > charges

say() { printf '\n== %s\n' "$*"; }

fail() {
	echo "demo: FAILED: $*" >&2
	exit 1
}

# expect CODE COMMAND... runs a command, and keeps its stdout in the file "out".
expect() {
	want=$1
	shift
	echo "\$ $*"
	got=0
	"$@" > out || got=$?
	cat out
	[ "$got" = "$want" ] || fail "exit code $got, not $want"
}

printed() { grep -q "$1" out || fail "the output lacks $1"; }

charges() {
	made=$(grep -c '' charges) || true
	[ "$made" = "$1" ] || fail "$made charges, not $1"
	echo "(charges at the provider: $made)"
}

# pay CODE INVOICE [FLAGS...]
pay() {
	code=$1 invoice=$2
	shift 2
	expect "$code" counterfoil run --agent billing --type payment.send --scope "invoice:$invoice" \
		--id "pay-$invoice" --amount 4200 --currency USD --payee acme "$@" -- sh pay.sh
}

say "Make a log. Its public key is all that an auditor needs."
expect 0 counterfoil init --name example.com/demo
cp out log.pub

say "A payment runs."
pay 0 1042
printed ch_1
charges 1

say "Its retry is skipped, and gets the recorded result."
pay 0 1042
printed ch_1
charges 1

say "Another payment is killed (kill -9) after the charge, before it is recorded."
touch crash
pay 137 1043 --lease 3s
charges 2

say "The retry waits out the lease. Nobody knows what happened, so it is refused."
pay 82 1043 --wait 1m
charges 2

say "A person finds the charge in the provider's records, and says so."
expect 0 counterfoil list --state unknown
ref=$(sed -n '2s/ .*//p' out)
echo '{"charge":"ch_2"}' > found.json
expect 0 counterfoil resolve "$ref" --status succeeded --provider-id ch_2 --result found.json --reason found-in-dashboard
printed succeeded

say "Now the retry gets that result."
pay 0 1043
printed ch_2
charges 2

say "The whole story of that payment."
expect 0 counterfoil show "$ref"
printed 'Resolved as succeeded'

say "An auditor checks the export, offline."
expect 0 counterfoil export --output log.jsonl
expect 0 counterfoil verify log.jsonl --key log.pub

say "With one amount edited, it fails."
sed '2s/"amount":"4200"/"amount":"42"/' log.jsonl > edited.jsonl
expect 1 counterfoil verify edited.jsonl --key log.pub

say "Every step gave the result expected."
