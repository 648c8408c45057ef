package console

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// These bound the work of one search.
const (
	maxHits      = 2000 // receipts that are read; the page then links to older ones
	maxOthers    = 10
	argsScanned  = 1000
	argsScanSize = 8 << 20
)

// A reading is one thing that the text in the search box may be.
type reading struct {
	terms []string
	hash  string // if set, one of the receipt's hashes must begin with it
}

var (
	fullHash  = text.Pattern(`\b[0-9a-f]{64}\b`)
	shortHash = text.Pattern(`^[0-9a-f]{6,64}$`)
)

// readings returns them from the strictest: a whole id, the start of a hash, and words.
func readings(typed string) []reading {
	whole := fold(typed)
	bare := strings.Trim(whole, "\"'`“”‘’<>()[].,;# ") // as copied from a sentence, or cut short with dots
	all := []reading{{terms: []string{whole}}, {terms: []string{bare}}}
	// A link holds a hash, and some providers show our key as a UUID.
	if hash := cmp.Or(fullHash().FindString(bare), strings.ReplaceAll(bare, "-", "")); shortHash().MatchString(hash) {
		byHash := reading{[]string{hashTerm(hash)}, hash}
		if strings.Trim(hash, "0123456789") == "" { // digits alone are more likely an order's number
			return append(all, reading{terms: wordsOf(bare)}, byHash)
		}
		all = append(all, byHash)
	}
	return append(all, reading{terms: wordsOf(bare)})
}

// search lists what has an id, by the first reading that finds anything.
func (v *visit) search(l *listing, q chain.Query, typed string) error {
	before := cmp.Or(q.Before, v.Head.Size) // here it counts receipts, not actions
	q.Before = 0
	if err := cmp.Or(v.catchUp(), v.searchNames(l, typed)); err != nil {
		return err
	}
	for _, r := range readings(typed) {
		if found, err := v.searchAs(l, (*engine.Query)(&q), r, before); found || err != nil {
			return err
		}
	}
	byProvider := q // the store has this index, though ours is still being read
	byProvider.ProviderID = typed
	if err := v.list(l, byProvider); err != nil || len(l.Actions)+len(l.Others) > 0 {
		return err
	}
	return v.searchArguments(l, q, typed)
}

// searchNames finds a mandate or an agent.
func (v *visit) searchNames(l *listing, typed string) error {
	if _, err := v.engine().Account(v.ctx, typed); err == nil {
		l.Others = append(l.Others, note{"The mandate " + typed, mandatePath(typed)})
	} else if wire.Code(err) == "" {
		return err
	}
	if _, err := v.log.TrackRecord(v.ctx, typed); err == nil {
		l.Others = append(l.Others, note{"The agent " + typed, agentPath(typed)})
	} else if wire.Code(err) == "" {
		return err
	}
	return nil
}

func (v *visit) searchAs(l *listing, q *engine.Query, r reading, before int64) (found bool, err error) {
	var seqs []int64
	if v.index.with(func() { seqs, err = v.index.terms.find(r.terms, before, maxHits+1) }); err != nil {
		return false, err
	}
	seen := map[string]bool{}
	for i, seq := range seqs {
		if len(l.Actions) == pageSize || i == maxHits {
			l.Older = v.link("before", seq+1)
			break
		}
		e, err := v.engine().Entry(v.ctx, seq)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(hashesOf(e), func(hash string) bool { return strings.HasPrefix(hash, r.hash) }) {
			continue
		}
		ref := e.Receipt.Ref
		if found = true; seen[ref] {
			continue
		}
		a, err := v.actionIfAny(ref)
		switch {
		case err != nil:
			return false, err
		case a == nil:
			l.addOther(e)
		case q.Matches(a):
			l.Actions = append(l.Actions, a)
		}
		seen[ref] = a != nil
	}
	return found, nil
}

// actionIfAny returns nil for no ref, and for that of a claim which was only ever refused.
func (v *visit) actionIfAny(ref string) (*receipt.Action, error) {
	if ref == "" {
		return nil, nil
	}
	a, err := v.log.Action(v.ctx, ref)
	if errors.Is(err, chain.ErrNoAction) {
		return nil, nil
	}
	return &a, err
}

func (l *listing) addOther(e *wire.Entry) {
	var other note
	switch r := &e.Receipt; {
	case r.Kind == receipt.KindRequest:
		other = note{"A request for approval of " + describe(r.Intent) + ", on " + clock(r.Time), "/requests/" + e.ID}
	case r.Kind == receipt.KindApproval:
		other = note{"A request that was " + string(r.Status) + " on " + clock(r.Time), "/requests/" + r.Request}
	case r.Kind == receipt.KindMandate:
		other = note{"The mandate " + r.Mandate.ID, mandatePath(r.Mandate.ID)}
	case r.Kind == receipt.KindRefusal && r.Intent != nil:
		other = note{"A claim for " + describe(r.Intent) + " was refused on " + clock(r.Time) + ": " + strings.ReplaceAll(r.Code, "_", " "), agentPath(r.Intent.Agent)}
	default:
		return
	}
	if len(l.Others) < maxOthers && !slices.Contains(l.Others, other) {
		l.Others = append(l.Others, other)
	}
}

// describe names an intent within a sentence.
func describe(in *receipt.Intent) string {
	name := text.Shorten(in.Scope, 80)
	if p := in.Payment; p != nil {
		name += " (" + text.Shorten(amount(p.Amount, p.Currency), 80) + ")"
	}
	return name
}

// searchArguments finds an id that is only in a request's body, as an order's number
// in a payment's metadata is. Bodies can be erased, so no index holds their words.
func (v *visit) searchArguments(l *listing, q chain.Query, typed string) error {
	mentions, tooShort := engine.Mentions([]string{strings.TrimPrefix(typed, "#")})
	if l.InArguments = tooShort == nil; !l.InArguments {
		return nil
	}
	scanned, size := 0, 0
	for a, err := range v.log.List(v.ctx, q) {
		var args []byte
		if err == nil {
			args, err = v.log.Body(v.ctx, a.Ref, a.Intent.ArgsDigest)
		}
		if err != nil {
			return err
		}
		if mentions(args) {
			l.Actions = append(l.Actions, &a)
		}
		if scanned, size = scanned+1, size+len(args); scanned == argsScanned || size > argsScanSize || len(l.Actions) == pageSize {
			break
		}
	}
	return nil
}
