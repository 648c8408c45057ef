package verify_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

var (
	key, otherKey = forge.Key("true"), forge.Key("other")
	noon          = time.Date(2026, 5, 23, 12, 0, 0, 0, time.UTC)
	genesis       = forge.Genesis("shop", key, noon)
	trusting      = verify.Options{Keys: public(key)}
)

func public(private ...ed25519.PrivateKey) (list []keys.Public) {
	for _, k := range private {
		list = append(list, keys.Public{Key: k.Public().(ed25519.PublicKey)})
	}
	return list
}

func payment(order int) receipt.Receipt {
	r := forge.Authorization(receipt.Intent{
		Agent: "billing", Type: "charge", Scope: fmt.Sprint("order-", order), ID: fmt.Sprint("charge-", order),
		ArgsDigest: canon.Sum(fmt.Append(nil, order)),
		Payment:    &receipt.Payment{Amount: "4200", Currency: "USD", Provider: "stripe", Payee: "acct_shop"},
	}, noon.Add(time.Duration(order)*time.Minute))
	r.Context = receipt.Context{Task: fmt.Sprint("task-", order), Tool: "payments"}
	return r
}

func success(authorization receipt.Receipt) receipt.Receipt {
	r := forge.Outcome(authorization, receipt.Succeeded)
	r.ProviderID, r.ResultDigest = "pi_"+r.Ref[:24], canon.Sum([]byte(r.Ref))
	r.Confirmed = receipt.Confirmed{Amount: "4200", Currency: "USD"}
	return r
}

// payments returns a log of n payments that succeeded.
func payments(n int) *forge.Log {
	l := forge.New(key, genesis)
	for i := range n {
		a := payment(i)
		l.Append(a)
		l.Append(success(a))
	}
	return l
}

// story has each state but disputed, a replay, a refusal and a step back.
func story() []receipt.Receipt {
	paid, failed, lapsed, open := payment(1), payment(3), payment(2), payment(30)
	paid.Actor = `Zoë "😀" {\`
	return []receipt.Receipt{
		genesis, paid, success(paid), failed, forge.Outcome(failed, receipt.Failed), lapsed, open,
		{V: 1, Kind: receipt.KindReplay, Time: open.Time, Ref: paid.Ref, Count: 3},
		{V: 1, Kind: receipt.KindRefusal, Time: open.Time, Ref: lapsed.Ref, Count: 2, Answer: "UNKNOWN", Code: "unresolved", Intent: lapsed.Intent},
	}
}

// read holds every check to the promise that the error, Valid and Verdict agree.
func read(t testing.TB, export []byte, opts verify.Options) *verify.Report {
	t.Helper()
	r, err := verify.Read(t.Context(), bytes.NewReader(export), opts)
	if (err == nil) != r.Valid || r.Valid != (r.Verdict == verify.Valid) || r.Valid != (r.Error == nil) {
		t.Fatalf("the error %v disagrees with the report %+v", err, r)
	}
	return r
}

func expect(t *testing.T, r *verify.Report, verdict verify.Verdict, code string, line int64) {
	t.Helper()
	if r.Valid || r.Verdict != verdict || r.Error.Code != code || r.Error.Line != line {
		t.Errorf("got %s %#v, want %s with %s at line %d", r.Verdict, r.Error, verdict, code, line)
	}
}

func TestReportOfAPass(t *testing.T) {
	var progress int64
	r := read(t, forge.New(key, story()...).Export(), verify.Options{Keys: public(key), Progress: func(n int64) { progress = n }})
	states := map[receipt.Status]int64{"succeeded": 1, "failed": 1, "unknown": 1, "pending": 1, "disputed": 0}
	if !r.Valid || r.Receipts != 9 || progress != 9 || r.Name != "shop" || !strings.HasPrefix(r.Key, "shop+") ||
		!r.First.Equal(noon) || !r.Last.Equal(noon.Add(30*time.Minute)) || !maps.Equal(r.Actions, states) ||
		r.Replays != 3 || r.Refusals != 2 || r.ClockStepsBack != 1 || len(r.NotChecked) == 0 {
		t.Errorf("progress %d, report %+v", progress, r)
	}
}

func TestKeySuppliedByTheLog(t *testing.T) {
	receipts := story()
	expect(t, read(t, forge.New(otherKey, receipts...).Export(), trusting), verify.Invalid, "bad_signature", 1)
	expect(t, read(t, forge.New(otherKey, receipts...).Export(), verify.Options{}), verify.Invalid, "bad_signature", 1)
	receipts[0] = forge.Genesis("shop", otherKey, noon)
	forged := forge.New(otherKey, receipts...).Export()
	expect(t, read(t, forged, trusting), verify.Invalid, "wrong_key", 1)
	expect(t, read(t, forged, verify.Options{}), verify.Consistent, "no_key", 0)

	// The true key signs the genesis alone, which names the forger's.
	l := forge.New(key, receipts[0])
	l.Key = otherKey
	expect(t, read(t, l.Export(), trusting), verify.Invalid, "bad_genesis", 1)
}

func TestEachKeyMustHaveSigned(t *testing.T) {
	export := payments(1).Export()
	expect(t, read(t, export, verify.Options{Keys: public(key, otherKey)}), verify.Invalid, "wrong_key", 4)
	expect(t, read(t, export, verify.Options{Keys: []keys.Public{{}}}), verify.Invalid, "wrong_key", 1)
	if r := read(t, export, verify.Options{Keys: public(key, key)}); !r.Valid {
		t.Error(r.Error)
	}
}

func TestNewerFormatHidesNoForgery(t *testing.T) {
	for _, newer := range []func(*receipt.Receipt){
		func(r *receipt.Receipt) { r.V = 3 },
		func(r *receipt.Receipt) { r.Kind = "future" },
	} {
		for at := range 3 {
			receipts := story()
			newer(&receipts[at])
			line := int64(at + 1)
			expect(t, read(t, forge.New(key, receipts...).Export(), trusting), verify.Unchecked, "unsupported", line)
			l := forge.New(key, receipts[:at]...)
			l.Key = otherKey
			l.Append(receipts[at])
			expect(t, read(t, l.Export(), trusting), verify.Invalid, "bad_signature", line)
		}
	}
	newer := forge.Genesis("shop", otherKey, noon)
	newer.V = 3
	expect(t, read(t, forge.New(otherKey, newer).Export(), trusting), verify.Invalid, "wrong_key", 1)
}

func TestFailedReadIsNoVerdict(t *testing.T) {
	export, broken := payments(2).Export(), fmt.Errorf("the disk: %w", io.EOF)
	for _, n := range []int{0, 1, 700, len(export)} {
		r, err := verify.Read(t.Context(), io.MultiReader(bytes.NewReader(export[:n]), iotest.ErrReader(broken)), trusting)
		if r.Verdict != verify.Unchecked || !errors.Is(err, broken) {
			t.Errorf("after %d bytes: %s, %v", n, r.Verdict, err)
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, err := verify.Read(ctx, bytes.NewReader(payments(2).Export()), verify.Options{Keys: public(key), Progress: func(int64) { cancel() }})
	if r.Verdict != verify.Unchecked || !errors.Is(err, context.Canceled) {
		t.Errorf("%s, %v", r.Verdict, err)
	}
}

// Only the parsers of key files may import net, for its address types.
func TestLinksNoStorageAndNoNetwork(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".", "../cmd/counterfoil-verify").Output()
	if err != nil || !bytes.Contains(out, []byte("internal/rules")) {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		for _, banned := range []string{"badger", "counterfoil/internal/store", "counterfoil/chain", "database/", "net/http", "crypto/tls"} {
			if strings.Contains(words[0], banned) {
				t.Errorf("the verifier links %s", words[0])
			}
		}
		// Certificates and SSH keys can name addresses, and so their packages use net's types.
		if slices.Contains(words[1:], "net") && !strings.HasSuffix(words[0], "/x509") && words[0] != "golang.org/x/crypto/ssh" {
			t.Errorf("%s imports net", words[0])
		}
	}
	// The program starts others, to run the conformance kit. The library does not.
	if out, err = exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output(); err != nil || bytes.Contains(out, []byte("os/exec")) {
		t.Errorf("the package links os/exec, or go list failed: %v", err)
	}
}

// The verifier reuses its entries, which must not show in what a caller has kept.
func TestReceiptsCanBeKept(t *testing.T) {
	var kept []*receipt.Receipt
	opts := trusting
	opts.Receipt = func(r *receipt.Receipt, _ string) { kept = append(kept, r) }
	if r := read(t, payments(2000).Export(), opts); !r.Valid || len(kept) != 4001 {
		t.Fatal(r.Error, len(kept))
	}
	for seq, r := range kept {
		if r.Seq != int64(seq) {
			t.Fatalf("receipt %d has become receipt %d", seq, r.Seq)
		}
	}
}
