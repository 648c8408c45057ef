. "$TESTDATA/audit.sh"

# A dispute over this April payment ends in June, so the statement goes back to it.
echo tr_order-35,2026-04-18,500.00,USD >>bank.csv

# july makes one more payment, and the bank's statement of it.
july() {
	./quarter july
	printf 'id,date,amount,currency\ntr_july,2026-07-02,42.00,USD\n' >bank-july.csv
}
