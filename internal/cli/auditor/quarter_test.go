package auditor_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/sample"
	"github.com/counterfoil/counterfoil/internal/audit/tables"
	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/test/audittest"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

// inQuarter moves to a folder with the key, each month's whole export, and the parts of May and June.
func inQuarter(t *testing.T, quiet bool) *audittest.Quarter {
	t.Chdir(t.TempDir())
	q := audittest.Write("log", 1, quiet)
	t.Cleanup(func() { logtest.Must(t, q.Close()) })
	write(t, "key", []byte(q.Key.String()))
	for i, month := range []string{"april", "may", "june"} {
		if write(t, month, q.Exports[i]); i > 0 {
			earlier := bytes.TrimSuffix(q.Exports[i-1], []byte("\n"))
			write(t, month+".part", q.Exports[i][bytes.LastIndexByte(earlier, '\n')+1:])
		}
	}
	return q
}

func write(t *testing.T, name string, data []byte) {
	t.Helper()
	logtest.Must(t, os.WriteFile(name, data, 0o600))
}

// reporting runs the verifier with the key, and reads its JSON report.
func reporting[T any](t *testing.T, line string, code int) (report T) {
	t.Helper()
	var out, errs bytes.Buffer
	app := auditor.Verifier()
	app.Writer, app.ErrWriter = &out, &errs
	if got := shell.Run(app, strings.Fields("counterfoil-verify --key key --json "+line)); got != code {
		t.Fatalf("%s: exit %d, want %d: %.300s%s", line, got, code, &out, &errs)
	}
	logtest.Must(t, json.Unmarshal(out.Bytes(), &report))
	return report
}

type withExceptions struct{ Exceptions audit.Summary }

// rows reads a table, each row by its columns' names.
func rows(t *testing.T, path string) (all []map[string]string) {
	t.Helper()
	data, err := os.ReadFile(path)
	logtest.Must(t, err)
	records, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).ReadAll()
	logtest.Must(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		all = append(all, row)
	}
	return all
}

func TestQuietQuarter(t *testing.T) {
	inQuarter(t, true)
	verifying(t, "june --key key --fail-on any", 0, "exceptions  none")
	verifying(t, "june --key key --json", 0, `"exceptions":{"count":0,"first":[]`)
}

func TestQuarter(t *testing.T) {
	q := inQuarter(t, false)
	for name, test := range map[string]func(*testing.T, *audittest.Quarter){
		"exceptions": testExceptions, "tables": testTables, "sample": testSample, "story": testStory,
		"resume": testResume, "checkpoint": testCheckpoint,
	} {
		t.Run(name, func(t *testing.T) { test(t, q) })
	}
}

func testExceptions(t *testing.T, q *audittest.Quarter) {
	got := reporting[withExceptions](t, "june", 0).Exceptions
	var found []audittest.Planted
	for _, x := range got.First {
		found = append(found, audittest.Planted{Code: string(x.Code), Actor: x.Actor, Ref: x.Ref})
		for _, total := range x.Money {
			found[len(found)-1].Paid += total.Paid
		}
	}
	if len(q.Planted) != 20 || got.Count != 20 || len(got.ByCode) != len(audit.Kinds) || !slices.Equal(found, q.Planted) {
		t.Errorf("found %d:\n%v\nplanted %d:\n%v", got.Count, found, len(q.Planted), q.Planted)
	}
	verifying(t, "june --key key", 0, "signed by your key\n\nExceptions (20):\n  limit_loosened (6)")
	verifying(t, "june --key key --html page.html", 0, "max_amount from $2,000.00 to $10,000.00; approve_above $500.00 removed\n      $9,000.00 paid under it; taken back after 5m")
	fileHolds(t, "page.html", "$25,000.00 paid", "No limit was loosened")
	verifying(t, "june --key key --fail-on By-Hand,odd_date", 1, "exceptions: 2 by_hand, 2 odd_date")
	verifying(t, "june --key key --fail-on any --from 2026-06-19", 0, "exceptions  none")
	verifying(t, "june --key key --fail-on no_mandate --agent support", 0, "Exceptions (7; the whole log, agent support)")
	verifying(t, "june --key key --agent Buyer", 0, "warning: --agent")
	verifying(t, "june --key key --fail-on by_foot", 2, "--fail-on takes")
}

func testTables(t *testing.T, q *audittest.Quarter) {
	report := reporting[struct {
		Receipts int
		Actions  map[string]int
	}](t, "june --tables all", 0)
	actions := rows(t, "all/actions.csv")
	for name, want := range map[string]int{"actions": report.Actions["succeeded"] + report.Actions["failed"],
		"receipts": report.Receipts, "approvals": 2, "mandates": 19, "exceptions": 20} {
		if got := len(rows(t, "all/"+name+".csv")); got != want {
			t.Errorf("%s has %d rows, not %d", name, got, want)
		}
	}
	for _, want := range []map[string]string{
		{"authorized": "1200.00", "paid": "1200.00", "mandate_id": "buying", "mandate_version": "1", "approved_by": "ada",
			"approver_keys": audittest.Hex(audittest.Approver), "vouched_by": "agent", "replays": "1"},
		{"authorized": "50.00", "paid": "500.00", "paid_minor": "50000", "vouched_by": "operator"},
		{"authorized": "200.00", "paid": "-200.00", "action_type": "payment.refund"},
		{"authorized": "56.00", "currency": "USD", "paid_currency": "GBP"},
		{"authorized": "55.00", "paid": "", "state": "failed", "vouched_by": "operator"},
		{"authorized": "25000.00", "mandate_id": "", "approved_by": ""},
		{"provider_id": "tr_found", "vouched_by": "provider"},
		{"attempts": "2", "vouched_by": "agent, counterparty", "cosigner_keys": audittest.Hex(audittest.Supplier)},
		{"action_type": "mail.send", "scope": "'=HYPERLINK(1)", "id": "'0042", "paid": ""},
	} {
		if !slices.ContainsFunc(actions, func(row map[string]string) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(name string) bool { return row[name] != want[name] })
		}) {
			t.Errorf("no action has %v", want)
		}
	}

	reporting[any](t, "june --tables some --agent support --type payment.refund --from 2026-05 --to 2026-05", 0)
	for name, want := range map[string]int{"actions": 3, "approvals": 0, "mandates": 1, "exceptions": 4} {
		if got := rows(t, "some/"+name+".csv"); len(got) != want {
			t.Errorf("%s has %d rows, not %d: %v", name, len(got), want, got)
		}
	}
	for _, row := range rows(t, "some/receipts.csv") {
		if !strings.HasPrefix(row["time_utc"], "2026-05") || row["action_ref"] != "" && row["action_type"] != "payment.refund" {
			t.Errorf("the filter passed %v", row)
		}
	}

	write(t, "edited", bytes.Replace(q.Exports[2], []byte("mallory"), []byte("melanie"), 1))
	verifying(t, "edited --key key --tables none --save none.state --sample 1 --seed x --packets no", 1, "--tables wrote nothing")
	if left, _ := filepath.Glob("no*"); left != nil {
		t.Errorf("an invalid log left %v", left)
	}
}

func testSample(t *testing.T, q *audittest.Quarter) {
	type report struct{ Sample sample.Sample }
	refs := func(line string) (all []string) {
		for _, p := range reporting[report](t, "june "+line, 0).Sample.Drawn {
			all = append(all, p.Ref)
		}
		return all
	}
	every := refs("--sample 1000 --seed a --packets every")
	for _, ref := range every {
		want, err := q.Prove(t.Context(), ref, nil)
		if got, _ := os.ReadFile("every/" + ref + ".json"); err != nil || !bytes.Equal(bytes.TrimSpace(got), want) {
			t.Fatalf("the packet of %s is not the log's own: %v", ref, err)
		}
	}
	verifying(t, "every/"+every[0]+".json --key key --checkpoint june", 0, "yours matches")
	if few := refs("--sample 5 --seed a"); len(every) < 150 || !slices.Equal(few, every[:5]) || slices.Equal(few, refs("--sample 5 --seed b")) {
		t.Errorf("the seed does not decide the sample: %v", few)
	}
	// Two payments have three quarters of June's money.
	heavy := 0
	for seed := range 20 {
		pick := reporting[report](t, fmt.Sprintf("june --from 2026-06 --sample 1 --weighted --seed %d", seed), 0).Sample.Drawn[0]
		if pick.Amount == "900000" || pick.Amount == "2500000" {
			heavy++
		}
	}
	if heavy < 9 {
		t.Errorf("the large payments were drawn %d times in 20", heavy)
	}
	verifying(t, "june --key key --sample 3 --weighted --seed a", 2, "--currency")
	verifying(t, "june --key key --sample 3 --weighted --seed a --currency eur", 0, "1 of 1 payment")
	verifying(t, "june --key key --sample 3 --seed b --packets every", 2, "another sample")
	verifying(t, "june --key key --sample 3", 2, "needs a --seed")
}

func testStory(t *testing.T, q *audittest.Quarter) {
	ref := q.Planted[1].Ref
	action, err := q.Action(t.Context(), ref)
	logtest.Must(t, err)
	for _, name := range []string{ref, strings.ToUpper(ref[:12]), action.Intent.ID, action.ProviderID} {
		verifying(t, "june --key key --show "+name, 0, "Resolved as succeeded (receipt")
	}
	first := reporting[struct{ Stories []audit.Story }](t, "june --show "+rows(t, tablesOf(t, "june")+"/approvals.csv")[0]["id"], 0).Stories
	if len(first) != 1 || first[0].Receipts[0].Actor != "ada" {
		t.Errorf("the story lacks its approval: %+v", first)
	}
	verifying(t, "june --key key --show order-0", 2, "no action here")
}

func tablesOf(t *testing.T, line string) string {
	dir := t.TempDir()
	reporting[any](t, line+" --tables "+dir, 0)
	return dir
}

func testResume(t *testing.T, q *audittest.Quarter) {
	reporting[any](t, "april --save state", 0)
	reporting[any](t, "may.part --resume state --save state", 0)
	write(t, "supplier", []byte(audittest.Hex(audittest.Supplier)))
	for flags, code := range map[string]int{"": 0, "--fail-on looks_alike": 1, "--cosigner supplier": 1, "--strict --checkpoint april": 0} {
		whole := reporting[map[string]any](t, "june "+flags, code)
		for _, input := range []string{"june.part", "june"} {
			resumed := reporting[map[string]any](t, input+" --resume state "+flags, code)
			for name, want := range whole {
				if name != "not_checked" && !reflect.DeepEqual(resumed[name], want) {
					t.Errorf("%s %s: %s is\n%v, not\n%v", input, flags, name, resumed[name], want)
				}
			}
		}
	}
	whole, resumed := tablesOf(t, "june --from 2026-06"), tablesOf(t, "june.part --resume state --from 2026-06")
	for _, name := range tables.Names {
		if !reflect.DeepEqual(rows(t, whole+"/"+name), rows(t, resumed+"/"+name)) {
			t.Errorf("%s differs after resuming", name)
		}
	}
	for _, p := range reporting[struct{ Sample sample.Sample }](t, "june.part --resume state --sample 99 --seed a --packets part", 0).Sample.Drawn {
		verifying(t, "part/"+p.Ref+".json --key key", 0, "VALID")
	}
	verifying(t, "june.part --key key --resume state --show "+q.Planted[1].Ref, 0, "and 2 receipts from before")

	verifying(t, "june.part --key key", 1, "--resume")
	verifying(t, "april --key key --resume state", 1, "(rollback)")
	verifying(t, "june.part --key supplier --resume state", 1, "(wrong_key)")
	verifying(t, "june.part --key key --resume april", 2, "not a verifier's saved state")
	verifying(t, "june.part --key key --resume state --csv state", 2, "is an input")
	reporting[any](t, "april --save old", 0)
	verifying(t, "june.part --key key --resume old", 1, "receipts are missing")
}

func testCheckpoint(t *testing.T, q *audittest.Quarter) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write(q.Exports[1])
	logtest.Must(t, w.Close())
	write(t, "may.gz", zipped.Bytes())
	write(t, "may.long", append(bytes.Repeat(q.Exports[0], 1+(1<<20)/len(q.Exports[0])), q.Exports[1]...))
	write(t, "may.cut", q.Exports[1][:len(q.Exports[1])/2])
	for _, name := range []string{"may", "may.gz", "may.long", "may.part"} {
		verifying(t, "june --key key --checkpoint "+name, 0, fmt.Sprintf("yours matches the first %d ", bytes.Count(q.Exports[1], []byte("\n"))-1))
	}
	verifying(t, "may --key key --checkpoint june", 1, "(rollback)")
	verifying(t, "june --key key --checkpoint may.cut", 2, "cut short")
}
