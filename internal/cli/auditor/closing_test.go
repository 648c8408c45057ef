package auditor_test

import (
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	head = "id,date,amount\n"
	june = "log --key key --from 2026-06 --to 2026-06 --save state --against "
	july = "log --key key --from 2026-07 --to 2026-07 --against july.csv"
)

func TestASecondDebitOnTheNextStatement(t *testing.T) {
	inBooks(t)
	write(t, "july.csv", []byte(head+"p2,2026-07-01,-42.00\np1,2026-07-02,-42.00\n"))
	verifying(t, july, 1, "is a second payment if that period's statement has one too")

	write(t, "late.csv", []byte(head+"p1,2026-07-02,-42.00\n")) // the same row, where the statements overlap
	verifying(t, june+"late.csv", 0, "1 matched")
	verifying(t, july+" --resume state", 0, "rows of another period's payments (1)")

	write(t, "june.csv", []byte(head+"p1,2026-06-30,-42.00\n"))
	verifying(t, june+"june.csv", 0, "1 matched")
	verifying(t, july+" --resume state", 1, "an earlier statement had a row for it, dated 2026-06-30")

	write(t, "july.csv", []byte(head+"p2,2026-07-01,-42.00\np1,2026-07-20,-42.00\n"))
	verifying(t, july+" --resume state", 1, "1 matched, 1 duplicated")

	write(t, "june.csv", []byte(head+"p1,2026-06-30 23:30:05,-42.00\n"))
	write(t, "july.csv", []byte(head+"p2,2026-07-01 00:30:05,-42.00\np1,2026-07-01 00:10:00,-42.00\n"))
	verifying(t, june+"june.csv", 0, "1 matched")
	verifying(t, july+" --resume state", 1, "1 matched, 1 duplicated")
}

func TestAnOutstandingPaymentIsCarried(t *testing.T) {
	inBooks(t)
	write(t, "june.csv", []byte(head+"p2,2026-07-01,-42.00\n"))
	verifying(t, june+"june.csv", 1, "1 only in the log")

	write(t, "july.csv", []byte(head+"p2,2026-07-01,-42.00\n"))
	verifying(t, july+" --resume state", 1, "it had no row in its own period, and has none in this one")

	write(t, "july.csv", []byte(head+"p2,2026-07-01,-42.00\np1,2026-07-06,-42.00\n"))
	verifying(t, july+" --resume state", 0, "rows of another period's payments (1)")
}

// inLateBooks moves to a folder with a log, and a later export of it in which a payment of
// 20 June has succeeded at last. Another was made at Stripe on 10 July.
func inLateBooks(t *testing.T) {
	t.Chdir(t.TempDir())
	key, claimed := forge.Key("books"), time.Date(2026, 6, 20, 12, 0, 0, 0, time.UTC)
	genesis, learned := forge.Genesis("shop", key, claimed), claimed.AddDate(0, 0, 20)
	pay := func(provider string, at time.Time) receipt.Receipt {
		return forge.Authorization(receipt.Intent{Agent: "bot", Type: "pay", Scope: provider,
			Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Provider: provider}}, at)
	}
	late, prompt := pay("bank", claimed), pay("stripe", learned)
	log := forge.New(key, genesis, late)
	write(t, "key", []byte(genesis.Key))
	write(t, "log", log.Export())
	log.Append(prompt)
	for i, claim := range []receipt.Receipt{late, prompt} {
		outcome := forge.Outcome(claim, receipt.Succeeded)
		outcome.Time, outcome.ProviderID = learned, []string{"p1", "p2"}[i]
		log.Append(outcome)
	}
	write(t, "later-log", log.Export())
	write(t, "june.csv", []byte(head+"p1,2026-06-21,-42.00\n"))
	write(t, "july.csv", []byte(head+"p2,2026-07-10,-42.00\n"))
}

func TestALateSuccessIsOwedARow(t *testing.T) {
	inLateBooks(t)
	verifying(t, june+"june.csv", 1, "may be that of an open payment")
	verifying(t, "log --key key --strict", 1, "2026-06-20T12:00:00Z  $42.00  (bot, bank)")
	verifying(t, "later-"+july+" --resume state", 1, "became a success in this one, and was never tied to a row")
	verifying(t, "later-"+july, 0, "by your key; but 1 payment is on no statement")

	write(t, "long.csv", []byte(head+"p1,2026-06-21,-42.00\n"))
	verifying(t, "later-"+july+" --resume state --against long.csv", 0, "rows of another period's payments (1)")
	write(t, "long.csv", []byte(head+"p1,2026-06-21,-24.00\n"))
	verifying(t, "later-"+july+" --resume state --against long.csv", 1, "1 differing")

	verifying(t, "later-"+june+"june.csv", 0, "1 matched")
	verifying(t, "later-"+july+" --resume state", 0, "by your key\n")
}

func TestAStatementThatWasLeftOut(t *testing.T) {
	inLateBooks(t)
	verifying(t, "later-log --key key --against june.csv", 1, `no payment through "stripe" has a row`)
	verifying(t, "later-log --key key --against june.csv --provider bank --html out.html", 0, "by your key; but 1 payment is on no statement")
	fileHolds(t, "out.html", "But 1 payment is on no statement", "Not passed")
}

func TestAPeriodOutsideTheExportIsNoPass(t *testing.T) {
	inLateBooks(t)
	const lastYear = "log --key key --from 2025-06 --to 2025-06 --against june.csv"
	verifying(t, lastYear, 0, "but no payment was compared")
	verifying(t, lastYear+" --fail-on any", 2, "is outside this export")
	verifying(t, "log --key key --from 2026-07 --to 2026-07 --fail-on any", 2, "is outside this export")
	verifying(t, "log --key key --from 2026-07 --fail-on any", 0, "exceptions  none")
	verifying(t, "log --key key --to 2026-06 --fail-on any", 0, "the export ends before it does, at 2026-06-20")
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
