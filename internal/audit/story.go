package audit

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// maxStories bounds a search: agents may share an id, and providers too.
	maxStories = 20
	// minPrefix is how much of an action_ref the reports show.
	minPrefix = 12
)

// A Story is one action and its receipts, with the approvals that they rest on.
type Story struct {
	receipt.Action
	Vouchers []Voucher         `json:"vouched_by,omitzero"`
	Receipts []receipt.Receipt `json:"receipts"`
	// Earlier counts its receipts that are left out, because they came before this part of the log.
	Earlier int `json:"earlier_receipts,omitzero"`
}

// A Search finds the actions with a name: an action_ref or its start, an id, a provider's id
// or a transaction's hash.
type Search struct {
	audit *Audit
	name  string
	refs  []string
}

// Search starts a search. It must be called before the export is read.
func (a *Audit) Search(name string) *Search {
	s := &Search{audit: a, name: strings.TrimSpace(name)}
	a.KeepReceipts()
	a.Watch(func(e *wire.Entry, action *receipt.Action) {
		// A provider's id may be in a receipt alone, such as that of a declined attempt.
		if action != nil && (s.names(action) || e.Receipt.ProviderID == s.name) {
			s.add(action.Ref)
		}
	})
	return s
}

func (s *Search) names(a *receipt.Action) bool {
	return len(s.name) >= minPrefix && len(s.name) <= len(a.Ref) && strings.EqualFold(a.Ref[:len(s.name)], s.name) ||
		a.Intent.ID == s.name || money.Party(a.ProviderID) == money.Party(s.name) || money.Party(a.Confirmed.PaymentHash) == money.Party(s.name)
}

func (s *Search) add(ref string) {
	if len(s.refs) <= maxStories && !slices.Contains(s.refs, ref) {
		s.refs = append(s.refs, strings.Clone(ref))
	}
}

// Stories returns what was found, oldest first, and whether there is more than it returns.
func (s *Search) Stories(ctx context.Context) (stories []Story, more bool, err error) {
	if s.audit.resumed > 0 {
		err = s.audit.EachAction(func(a *receipt.Action) error {
			if s.names(a) {
				s.add(a.Ref)
			}
			return ctx.Err()
		})
	}
	for i := 0; i < min(len(s.refs), maxStories) && err == nil; i++ {
		stories = append(stories, Story{Action: s.audit.action(s.refs[i])})
		err = s.audit.tell(&stories[i])
	}
	slices.SortFunc(stories, func(a, b Story) int { return cmp.Compare(a.Seq, b.Seq) })
	return stories, len(s.refs) > maxStories, err
}

func (a *Audit) tell(s *Story) error {
	seqs, err := a.Rules().History(s.Ref)
	if err != nil {
		return err
	}
	for _, approval := range a.Approvals(&s.Action) {
		seqs = append(seqs, approval.Seq)
	}
	slices.Sort(seqs)
	for _, seq := range slices.Compact(seqs) {
		line := a.line(strconv.FormatInt(seq, 10))
		if line == nil {
			s.Earlier++
			continue
		}
		e, err := parse(line)
		if err != nil {
			return err
		}
		s.Receipts = append(s.Receipts, e.Receipt)
	}
	s.Vouchers, _ = a.Vouchers(&s.Action)
	return a.err
}
