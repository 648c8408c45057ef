package statement

import (
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/receipt"
)

var refA, refB = strings.Repeat("a", 64), strings.Repeat("b", 64)

func TestAWorksheetComesBack(t *testing.T) {
	var sheet strings.Builder
	err := WriteWorksheet(&sheet, func(yield func(receipt.Action, error) bool) {
		_ = yield(receipt.Action{Ref: refA, Revision: refB, ProviderID: "007", Intent: receipt.Intent{Scope: "=1+1"}}, nil) && yield(receipt.Action{Ref: refB}, nil)
	})
	if err != nil || !strings.Contains(sheet.String(), ",'=1+1,") {
		t.Fatalf("%s%v", &sheet, err)
	}
	want := []Decision{{2, refA, refB, receipt.Succeeded, "007", "Zoë"}}
	for _, file := range []string{
		strings.Replace(sheet.String(), ",'007,", "succeeded,'007,Zoë", 1),
		"Reason;Action Ref;Mine;Status;Provider ID;Revision\r\nZo\xeb;" + strings.ToUpper(refA) + ";x; Succeeded ;=\"007\";" + refB + "\r\n;" + refB + "\r\nTotal;;2",
	} {
		if got, undecided, err := ReadWorksheet(strings.NewReader(file)); !slices.Equal(got, want) || undecided != 1 || err != nil {
			t.Errorf("%q: %v, %d undecided, %v", file, got, undecided, err)
		}
	}
}

func TestSlipsInAWorksheet(t *testing.T) {
	const head = "action_ref,status,provider_id\n"
	for file, want := range map[string]string{
		head + refA + ",paid?,":                                  `line 2: the status must be`,
		head + refA + ",failed,\n" + refA + ",succeeded,":        "line 3: the same action is on line 2",
		head + refA + ",succeeded,p1\n" + refB + ",succeeded,p1": "is also on line 2",
		head + refA + ",succeeded,1.2E+11":                       "lost digits",
		head + refA + ",succeeded,#N/A":                          "a formula's error",
		head + "inv-3,failed,":                                   "64 hex digits",
		"action_ref,status,Status\n":                             "two columns are named status",
		"action_ref,state\n" + refA + ",failed":                  "list --csv",
	} {
		if _, _, err := ReadWorksheet(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}
