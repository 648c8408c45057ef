package rules

import (
	"errors"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/receipt"
)

var errNotFetched = errors.New("not fetched yet")

// Prefetch reads the records that the rules are likely to want for some drafts,
// in a few calls of getMany in place of one call of the source for each. It changes
// no verdict: whatever it misses, or fails to get, is read as usual.
func (s *State) Prefetch(drafts []*receipt.Receipt, now time.Time, getMany func(keys []string) ([][]byte, error)) {
	defer func(source Source) { s.source, s.fetched, s.err = source, nil, nil }(s.source)
	s.fetched = map[string][]byte{}
	asked := map[string]bool{}
	var wanted []string
	s.source = func(key string) ([]byte, error) {
		if !asked[key] {
			asked[key], wanted = true, append(wanted, key)
		}
		return nil, errNotFetched
	}
	for _, m := range s.fresh.all {
		if m.Seq+freshFor < s.Head.Size+int64(len(drafts)) { // it may move to its lists
			for _, n := range listsOf([2]string{m.Group, m.Second}) {
				s.list(n)
			}
		}
	}
	s.err = nil
	// One record names the next, so each round reaches further.
	for len(drafts) > 0 {
		var unfinished []*receipt.Receipt
		for _, r := range drafts {
			if s.touch(r, now); s.err != nil {
				unfinished, s.err = append(unfinished, r), nil
			}
		}
		if len(wanted) == 0 {
			return
		}
		values, err := getMany(wanted)
		if err != nil || len(values) != len(wanted) {
			return
		}
		for i, key := range wanted {
			s.fetched[key] = values[i]
		}
		drafts, wanted = unfinished, nil
	}
}

func (s *State) touch(r *receipt.Receipt, now time.Time) {
	in, task := r.Intent, r.Context.Task
	switch {
	case in != nil:
		s.related(in, in.Fingerprint())
		s.twin(in, now, 0)
		if r.Preimage != nil {
			s.action(canon.Digest(r.Preimage))
		} else if s.Head.Given {
			s.action(canon.Digest(in.Preimage(now)))
		}
		if get[trail](s, trails.byText(ByTask, task)); in.Payment != nil {
			get[trail](s, trails.byText(ByPayee, in.Payment.Payee))
		}
	case r.Claim != "":
		at, found := get[attempt](s, attempts.byDigest(r.Claim))
		if !found {
			return
		}
		a := s.action(at.Ref)
		if a == nil {
			return
		}
		if in, task = &a.Public.Intent, a.Public.Task; r.ProviderID != "" {
			s.owner(spaceOf(in), r.ProviderID)
		}
	default:
		return
	}
	s.agent(in.Agent)
	for _, n := range listsOf(s.groups(in, task)) {
		s.list(n)
	}
}

// readAhead is how many records a reader fetches at once.
const readAhead = 256

// ReadAhead tells a reader's state how to get many records in one call, for a
// store where each call crosses a network.
func (s *State) ReadAhead(getMany func(keys []string) ([][]byte, error)) { s.getMany = getMany }

// fetch reads n records ahead of their use. Whatever it fails to get is read as usual.
func (s *State) fetch(n int, key func(i int) string) {
	if s.getMany == nil || n < 2 {
		return
	}
	keys := make([]string, n)
	for i := range keys {
		keys[i] = key(i)
	}
	s.fetched = map[string][]byte{}
	if values, err := s.getMany(keys); err == nil && len(values) == n {
		for i, key := range keys {
			s.fetched[key] = values[i]
		}
	}
}
