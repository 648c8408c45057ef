. "$TESTDATA/audit.sh"

# july makes one more payment, and the bank's statement of it.
july() {
	./quarter july
	printf 'id,date,amount,currency\ntr_july,2026-07-02,42.00,USD\n' >bank-july.csv
}
