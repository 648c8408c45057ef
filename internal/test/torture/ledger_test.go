//go:build torture && linux

package torture

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// A ledger is the oracle: what callers have been told, kept where no fault reaches.
// An error is a refusal, which each test judges. A wrong answer goes to broken.
type ledger struct {
	key    keys.Public
	broken func(format string, args ...any)
	next   atomic.Int64

	mu       sync.Mutex
	scopes   []string
	blocked  map[string]bool           // told to proceed, and no failure reported since
	paid     map[string]bool           // a success was acknowledged
	receipts map[string]receipt.Status // each claim id given, and its acknowledged outcome
}

func emptyLedger(t *testing.T, key keys.Public) *ledger {
	return &ledger{key: key, broken: t.Errorf, blocked: map[string]bool{}, paid: map[string]bool{}, receipts: map[string]receipt.Status{}}
}

func newLog(t *testing.T) (cli, *ledger) { return newLogAt(t, filepath.Join(t.TempDir(), "log")) }

func newLogAt(t *testing.T, dir string) (cli, *ledger) {
	t.Helper()
	log, err := chain.Create(t.Context(), dir, nil)
	must(t, err)
	key, err := log.Key(t.Context())
	must(t, errors.Join(err, log.Close()))
	return cli{dir: dir}, emptyLedger(t, key)
}

// fork copies a folder that nobody holds, and its ledger.
func (l *ledger) fork(t *testing.T, c cli) (cli, *ledger) {
	twin := &ledger{key: l.key, broken: t.Errorf, scopes: slices.Clone(l.scopes),
		blocked: maps.Clone(l.blocked), paid: maps.Clone(l.paid), receipts: maps.Clone(l.receipts)}
	twin.next.Store(l.next.Load())
	return cli{dir: copyFolder(t, c.dir)}, twin
}

func order(scope string) chain.Intent {
	in := logtest.Payment(scope, "100")
	in.Lease = time.Hour
	return in
}

// resultOf is now and then too large for the database, and so gets a file.
func resultOf(scope string) []byte {
	pad := 0
	if strings.HasSuffix(scope, "07") {
		pad = 70 << 10
	}
	return fmt.Appendf(nil, `{"paid":%q,"pad":%q}`, scope, strings.Repeat("x", pad))
}

func (l *ledger) fresh() string { return fmt.Sprintf("order:%03d", l.next.Add(1)) }

// claim returns an error only if the log gave no answer.
func (l *ledger) claim(g guard, scope string) (chain.Answer, error) {
	l.mu.Lock()
	paid := l.paid[scope]
	l.mu.Unlock()
	answer, err := g.Claim(context.Background(), order(scope))
	if answer.Status == "" {
		return answer, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case answer.Status == chain.Proceed && l.blocked[scope]:
		l.broken("%s: a second PROCEED", scope)
	case paid && answer.Status != chain.Skip:
		l.broken("%s: its success is forgotten: %s", scope, answer.Status)
	case answer.Status == chain.Skip && err != nil && errors.Is(err, chain.ErrDamaged):
		return chain.Answer{}, err
	case answer.Status == chain.Skip && (!l.blocked[scope] || !bytes.Equal(answer.Result, resultOf(scope))):
		l.broken("%s: SKIP with a result that it never had: %.80q", scope, answer.Result)
	}
	if answer.Status == chain.Proceed {
		if _, known := l.blocked[scope]; !known {
			l.scopes = append(l.scopes, scope)
		}
		l.blocked[scope], l.receipts[answer.Claim] = true, ""
	}
	return answer, nil
}

func (l *ledger) settle(g guard, scope, claim string, status receipt.Status) error {
	outcome := chain.Outcome{Status: status}
	l.mu.Lock()
	switch status {
	case receipt.Succeeded:
		outcome.Result = resultOf(scope)
	case receipt.Failed, receipt.Declined: // it may be saved even if we never hear so
		l.blocked[scope] = false
	}
	l.mu.Unlock()
	if _, err := g.Settle(context.Background(), claim, outcome); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.receipts[claim], l.paid[scope] = status, l.paid[scope] || status == receipt.Succeeded
	return nil
}

var fates = []receipt.Status{receipt.Succeeded, receipt.Succeeded, receipt.Succeeded, receipt.Failed, receipt.Declined, receipt.Unknown, receipt.Pending}

// act tries a new action, or one that another caller has tried or is trying.
func (l *ledger) act(g guard, r *rand.Rand) error {
	scope := l.fresh()
	if r.IntN(3) == 0 {
		newest := l.next.Load()
		scope = fmt.Sprintf("order:%03d", newest-r.Int64N(min(newest, pick(r, []int64{4, newest}))))
	}
	answer, err := l.claim(g, scope)
	if fate := pick(r, fates); answer.Status == chain.Proceed && fate != receipt.Pending {
		return l.settle(g, scope, answer.Claim, fate)
	}
	return err
}

// load has several callers act, each until it has acted n times or met an error.
// The function that it returns waits for them.
func (l *ledger) load(g guard, r *rand.Rand, callers, n int) (wait func() error) {
	var running sync.WaitGroup
	errs := make([]error, callers)
	for i := range callers {
		own := rand.New(rand.NewPCG(r.Uint64(), 0))
		running.Go(func() {
			for done := 0; done < n && errs[i] == nil; done++ {
				errs[i] = l.act(g, own)
			}
		})
	}
	return func() error {
		running.Wait()
		return cmp.Or(errs...)
	}
}

// retry claims every action again, and returns the refusals.
func (l *ledger) retry(g guard) (refusals []error) {
	const callers = 16
	var running sync.WaitGroup
	scopes := slices.Clone(l.scopes)
	refusals = make([]error, len(scopes))
	for first := range callers {
		running.Go(func() {
			for i := first; i < len(scopes); i += callers {
				_, refusals[i] = l.claim(g, scopes[i])
			}
		})
	}
	running.Wait()
	return slices.DeleteFunc(refusals, func(err error) bool { return err == nil })
}

type exporter interface {
	Export(context.Context, io.Writer) error
}

// compare demands that an export, unless it is refused, is valid and holds all that was acknowledged.
func (l *ledger) compare(from exporter) (kinds map[receipt.Kind]int, err error) {
	var export bytes.Buffer
	if err := from.Export(context.Background(), &export); err != nil {
		return nil, err
	}
	held, kinds := map[string]receipt.Status{}, map[receipt.Kind]int{}
	_, err = verify.Read(context.Background(), &export, verify.Options{Keys: []keys.Public{l.key}, Receipt: func(r *receipt.Receipt, hash string) {
		switch kinds[r.Kind]++; r.Kind {
		case receipt.KindAuthorization:
			held[hash] = ""
		case receipt.KindOutcome:
			held[r.Claim] = r.Status
		}
	}})
	if err != nil {
		l.broken("the export is not valid: %v", err)
		return kinds, nil
	}
	for claim, told := range l.receipts {
		if status, ok := held[claim]; !ok || told != "" && status != told {
			l.broken("an acknowledged receipt is not in the export: claim %s, outcome %q", claim, told)
		}
	}
	return kinds, nil
}

// audit is for faults that must cost nothing: a refusal fails the test too.
func (l *ledger) audit(t *testing.T, dir string) {
	t.Helper()
	log, err := chain.Open(t.Context(), dir, nil)
	must(t, err)
	refusal := cmp.Or(l.retry(log)...)
	_, err = l.compare(log)
	must(t, errors.Join(refusal, err, log.Close()))
}

// bent exports with one amount changed.
type bent struct{ cli }

func (b bent) Export(_ context.Context, w io.Writer) error {
	out, err := b.run(nil, "export")
	if err == nil {
		_, err = w.Write(bytes.Replace(out, []byte(`"100"`), []byte(`"900"`), 1))
	}
	return err
}

// A folder put back behind the log's back is the one fault that it cannot notice.
func TestOracleCanFail(t *testing.T) {
	c, l := newLog(t)
	must(t, l.load(c, dice(t), 1, 2)())
	scope := l.fresh()
	answer, err := l.claim(c, scope)
	must(t, err)
	yesterday := copyFolder(t, c.dir)
	must(t, l.settle(c, scope, answer.Claim, receipt.Succeeded))
	_, err = l.claim(c, l.fresh())
	must(t, err)
	l.audit(t, c.dir)

	var said strings.Builder
	l.broken = func(format string, args ...any) { fmt.Fprintf(&said, format+"\n", args...) }
	l.audit(t, yesterday)
	_, err = l.compare(bent{c})
	must(t, err)
	for _, want := range []string{"a second PROCEED", "its success is forgotten", "is not in the export", "is not valid"} {
		if !strings.Contains(said.String(), want) {
			t.Errorf("the oracle did not say %q, but:\n%s", want, &said)
		}
	}
}
