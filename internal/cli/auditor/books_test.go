package auditor_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
)

// inBooks moves to a folder with a log that paid on 30 June and 1 July.
func inBooks(t *testing.T) {
	t.Chdir(t.TempDir())
	key, night := forge.Key("books"), time.Date(2026, 6, 30, 23, 30, 0, 0, time.UTC)
	genesis := forge.Genesis("shop", key, night)
	log := forge.New(key, genesis)
	for i, id := range []string{"p1", "p2"} {
		in := receipt.Intent{Agent: "bot", Type: "pay", Scope: "=" + id, Payment: &receipt.Payment{Amount: "4200", Currency: "USD"}}
		claim := forge.Authorization(in, night.Add(time.Duration(i)*time.Hour))
		outcome := forge.Outcome(claim, receipt.Succeeded)
		outcome.ProviderID = id
		log.Append(claim)
		log.Append(outcome)
	}
	for name, data := range map[string]string{
		"log": string(log.Export()), "key": genesis.Key, "edited": string(bytes.Replace(log.Export(), []byte(`"p2"`), []byte(`"p3"`), 1)),
		"june.csv": "id,amount\np1,42.00\n", "acta": `{"payload":{},"signature":{"alg":"EdDSA","sig":"` + strings.Repeat("0", 128) + `"}}`,
	} {
		if err := os.WriteFile(name, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func verifying(t *testing.T, line string, code int, want string) {
	t.Helper()
	var out strings.Builder
	app := auditor.Verifier()
	app.Writer, app.ErrWriter = &out, &out
	if got := shell.Run(app, strings.Fields("counterfoil-verify "+line)); got != code || !strings.Contains(out.String(), want) {
		t.Errorf("%s: exit %d, want %d and %q:\n%s", line, got, code, want, &out)
	}
	if left, _ := filepath.Glob(".*"); len(left) > 0 {
		t.Errorf("%s left %v", line, left)
	}
}

func fileHolds(t *testing.T, path, want, unwanted string) {
	t.Helper()
	if data, _ := os.ReadFile(path); !strings.Contains(string(data), want) || strings.Contains(string(data), unwanted) {
		t.Errorf("%s should hold %q and not %q:\n%s", path, want, unwanted, data)
	}
}

func TestBooks(t *testing.T) {
	inBooks(t)
	verifying(t, "log --key key --to 2026-06-30 --csv out.csv --html out.html --against june.csv", 0, "1 matched")
	fileHolds(t, "out.csv", "2026-06-30 23:30:00,succeeded,42.00,USD,42.00,,,,p1,,bot,pay,'=p1,", "p2")
	fileHolds(t, "out.html", "<strong>Valid", "$84.00")

	verifying(t, "log --key key --against june.csv --html out.html --json", 1, `"only_in_log":[{"provider_id":"p2"`)
	fileHolds(t, "out.html", "$84.00", "<strong>Valid")

	verifying(t, "edited --key key --csv out.csv --html out.html --against june.csv", 1, "--csv wrote nothing")
	fileHolds(t, "out.html", "<strong>Invalid", "$")
	verifying(t, "log --csv out.csv --html out.html", 3, "--csv wrote nothing")
	fileHolds(t, "out.html", "<strong>Not verified", "<strong>Valid")
	fileHolds(t, "out.csv", "p1", "p2")

	verifying(t, "log --key key --html out.html --against missing.csv", 2, "missing.csv")
	fileHolds(t, "out.html", "<strong>Could not check", "$")

	for line, want := range map[string]string{
		"--csv log": "which is an input", "--html june.csv --against june.csv": "which is an input", "--csv no/out.csv": "cannot write no/out.csv",
		"--against=": "is empty", "--csv x --html ./x": "the same file", "--against june.csv --column id=Ref": `"Ref"`,
	} {
		verifying(t, "log --key key "+line, 2, want)
	}
}

func TestSeveralStatements(t *testing.T) {
	inBooks(t)
	const july = "<OFX><CURDEF>USD<STMTTRN><DTPOSTED>20260701<TRNAMT>-42.00<FITID>p2</STMTTRN><STMTTRN><TRNTYPE>FEE<TRNAMT>-1.50<FITID>f</STMTTRN></OFX>"
	if err := os.WriteFile("july.ofx", []byte(july), 0o600); err != nil {
		t.Fatal(err)
	}
	const both = "log --key key --against june.csv --against july.ofx "
	verifying(t, both+"--tie-out out.csv --html out.html", 0, "set aside: rows of type fee (1)  -$1.50  july.ofx line 2")
	fileHolds(t, "out.csv", "matched,,july.ofx,1,p2,'2026-07-01,-42.00,USD,,,,2026-07-01 00:30:00,succeeded,-42.00,USD,,p2,,bot,'=p2,", "differing")
	fileHolds(t, "out.html", `<td class="n">-1.50</td>`, "tie_out")
	verifying(t, both+"--json", 0, `{"reason":"rows of type fee","file":"july.ofx","count":1,"sums":[{"amount":"-1.50","currency":"USD"}],"lines":[2]}`)
	verifying(t, both+"--direction in", 1, "the other way")

	verifying(t, "edited --key key --against june.csv --tie-out out.csv", 1, "--tie-out wrote nothing")
	for flags, want := range map[string]string{
		"--tie-out july.ofx": "which is an input", "--provider bank --tie-out out.csv": `no payment in the log names "bank"`,
		"--lag 0": "from 1 to 366", "--direction up": "out or in", "--against=": "is empty",
	} {
		verifying(t, both+flags, 2, want)
	}
	fileHolds(t, "out.csv", "july.ofx", "differing")
	verifying(t, "log --key key --tie-out out.csv", 2, "give it with --against")
}

func TestOtherFormats(t *testing.T) {
	inBooks(t)
	verifying(t, "acta --json", 3, `"format":"acta"`)
	verifying(t, "acta", 3, "no key to check them with")
	verifying(t, "acta --key key", 1, "bad_signature")
	verifying(t, "acta --csv out.csv", 2, "another format")
}
