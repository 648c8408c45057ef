package auditor_test

import "testing"

func TestASecondDebitOnTheNextStatement(t *testing.T) {
	inBooks(t)
	const (
		head = "id,date,amount\n"
		june = "log --key key --from 2026-06 --to 2026-06 --save state --against "
		july = "log --key key --from 2026-07 --to 2026-07 --against july.csv"
	)
	write(t, "july.csv", []byte(head+"p2,2026-07-01,-42.00\np1,2026-07-02,-42.00\n"))
	verifying(t, july, 1, "is a second payment if that period's statement has one too")

	write(t, "late.csv", []byte(head+"p1,2026-07-02,-42.00\n")) // the same row, where the statements overlap
	verifying(t, june+"late.csv", 0, "1 matched")
	verifying(t, july+" --resume state", 0, "rows of another period's payments (1)")

	write(t, "june.csv", []byte(head+"p1,2026-06-30,-42.00\n"))
	verifying(t, june+"june.csv", 0, "1 matched")
	verifying(t, july+" --resume state", 1, "an earlier statement had a row for it, dated 2026-06-30")
}

func TestAMistypedFilterIsNoPass(t *testing.T) {
	inBooks(t)
	verifying(t, "log --key key --agent bot --fail-on any", 0, "exceptions  none")
	verifying(t, "log --key key --agent bto", 0, "warning: --agent")
	verifying(t, "log --key key --agent bto --fail-on any", 2, `nothing about the agent "bto"`)
	verifying(t, "log --key key --currency usd --fail-on any", 0, "exceptions  none")
	verifying(t, "log --key key --currency UDS --fail-on any", 2, `--currency: no action in the log has "UDS"`)
	verifying(t, "log --key key --type paymnet --fail-on any", 2, `--type: no action in the log has "paymnet"`)
	verifying(t, "log --key key --type paymnet", 0, "warning: --type")
}
