needs curl jq
export COUNTERFOIL_LOG=$PWD/log COUNTERFOIL_STRIPE_URL=http://127.0.0.1:$PORT2
counterfoil init >log.pub
go_build outage "$TESTDATA/outage.go"
./outage "$PORT2" &
await listening "$PORT2"
swap rk_live_... sk_test_fake
swap https://bank.example "$COUNTERFOIL_STRIPE_URL"

# fill_in does what a person would, and saves the sheet as a German Excel does.
fill_in() {
	awk -F, -v OFS=';' -v ORS='\r\n' '
		NR > 1 { $15 = "Failed" }
		NR > 1 && ($2 == "disputed" || $10 ~ /8$/) { $15 = "succeeded"; $16 = "found_" NR }
		{ $1 = $1; print }' worksheet.csv >checked.csv
}
