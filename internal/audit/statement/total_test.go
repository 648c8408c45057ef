package statement

import (
	"encoding/csv"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"
)

// compareAll names the files 0, 1 and so on.
func compareAll(t *testing.T, files []string, opts Options, log ...Dated) (*Tally, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	var paths []string
	for i, file := range files {
		if paths = append(paths, fmt.Sprint(i)); os.WriteFile(paths[i], []byte(file), 0o600) != nil {
			t.Fatal("cannot write")
		}
	}
	tieOut, err := Read(paths, opts)
	if err != nil {
		return nil, err
	}
	defer tieOut.Close()
	for _, p := range log {
		tieOut.Add(p)
	}
	return tieOut.Finish()
}

const (
	stripeFile = "id,Type,Source,Amount,Net,Currency,Beleg\ntxn_1,charge,ch_1,30.00,29.00,eur,x\ntxn_2,payout,po_1,-29.00,-29.00,eur,y\n"
	bankFile   = "Beleg;Soll;Haben\nb1;1.200;\nb2;7,50;\n=cmd();;3,25\nb3;5;\nb3;5;\nSumme;1.217,50;\n"
)

var month = []Dated{
	paid("ch_1", "3000", "EUR", through("stripe")), paid("ch_2", "400", "EUR", through("stripe")),
	paid("b1", "120000", "EUR", through("bank")), paid("b2", "700", "EUR", through("bank")), paid("b3", "500", "EUR", through("bank")),
	paid("w1", "900", "JPY", through("wise")),
}

func TestSeveralStatements(t *testing.T) {
	opts := Options{Columns: []string{"id=Beleg"}, Providers: []string{"bank"}}
	tally, err := compareAll(t, []string{stripeFile, bankFile, stripeFile}, opts, month...)
	if err != nil {
		t.Fatal(err)
	}
	if got := tally.Summary(); got != "2 matched, 1 only in the statement, 1 duplicated, 1 differing, 1 only in the log" || tally.Layout != "several" ||
		tally.Differing[0].File != "1" || tally.OnlyInLog[0].ProviderID != "ch_2" || len(tally.Uncovered) != 1 || tally.Uncovered[0].ProviderID != "w1" ||
		tally.SetAside["rows that an earlier statement has too"] != 2 {
		t.Errorf("%s: %+v", got, tally)
	}
	const bank = "id,amount\nb1,-1200\n"
	if tally, err = compareAll(t, []string{bank, bank}, Options{}, month[2]); err != nil || tally.Summary() != "0 matched, 1 duplicated" {
		t.Errorf("two accounts that each paid: %+v, %v", tally, err)
	}
	if _, err = compareAll(t, []string{stripeFile, bank}, Options{Columns: []string{"payee=Typo"}}); err == nil || !strings.Contains(err.Error(), `"Typo"`) {
		t.Error(err)
	}
	if _, err = Read([]string{"0", "./0"}, Options{}); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Error(err)
	}
}

func TestTotalsAddUp(t *testing.T) {
	var out strings.Builder
	opts := Options{Columns: []string{"id=Beleg"}, Providers: []string{"bank"}, Results: NewResults(&out)}
	tally, err := compareAll(t, []string{stripeFile, bankFile}, opts, month...)
	if err != nil || opts.Results.Flush() != nil {
		t.Fatal(err)
	}
	want := []Total{
		{"EUR", "matched", 2, "-1170.00", 2, "-1170.00", "0.00"},
		{"EUR", "only in the statement", 1, "3.25", 0, "0.00", "3.25"},
		{"EUR", "duplicated", 2, "-10.00", 1, "-5.00", "-5.00"},
		{"EUR", "differing", 1, "-7.50", 1, "-7.00", "-0.50"},
		{"EUR", "only in the log", 0, "0.00", 1, "4.00", "-4.00"},
		{"EUR", "set aside", 1, "-29.00", 0, "0.00", "-29.00"},
		{"EUR", "total", 7, "-1213.25", 5, "-1178.00", "-35.25"},
		{"JPY", "on no statement", 0, "0", 1, "900", "-900"},
		{"JPY", "total", 0, "0", 1, "900", "-900"},
	}
	if !slices.Equal(tally.Totals, want) {
		t.Errorf("got %v", tally.Totals)
	}
	table, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	if err != nil || len(table) != 11 || !strings.Contains(out.String(), ",'=cmd(),") {
		t.Fatalf("%v:\n%s", err, &out)
	}
	for side, want := range map[string]string{"statement": "-1213.25", "log": "-1178.00"} {
		var sum big.Rat
		at := slices.Index(table[0], side+"_amount")
		for _, line := range table[1:] {
			if amount, ok := new(big.Rat).SetString(line[at]); ok && line[at+1] == "EUR" {
				sum.Add(&sum, amount)
			}
		}
		if sum.FloatString(2) != want {
			t.Errorf("%s_amount adds up to %s:\n%s", side, sum.FloatString(2), &out)
		}
	}
}
