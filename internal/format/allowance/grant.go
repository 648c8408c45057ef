package allowance

import (
	"bytes"
	"iter"
	"math/big"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Grant is what a document allows.
//
// One grant can arrive as many documents: respelled, with other disclosures, or
// inside a chain. So the mandate's Source lists marks, which are digests that such
// documents share: first the document's own, then others with the prefix "same:",
// then with "under:" those of each mandate that it was delegated from.
type Grant struct {
	// Mandate lacks only its agent.
	Mandate receipt.Mandate

	marks     []string
	parents   []Grant // outermost first
	selective bool    // it came in a token, which may keep back items of its lists
}

const (
	samePrefix  = "same:"
	underPrefix = "under:"
	markLength  = 32
)

// name sets the mandate's id and source, from the digest of its document.
func (g *Grant) name(protocol, digest string) {
	source := []string{protocol + ":" + digest}
	for _, mark := range g.marks {
		source = append(source, samePrefix+mark)
	}
	for _, parent := range g.parents {
		for _, mark := range parent.marks {
			source = append(source, underPrefix+mark)
		}
	}
	g.Mandate.ID, g.Mandate.Version, g.Mandate.Source = protocol+"-"+digest[:12], 1, strings.Join(source, " ")
	g.mark(digest)
}

func (g *Grant) mark(digest string) { g.marks = append(g.marks, digest[:markLength]) }

// hasMark reports whether the source of m lists one of g's marks after prefix.
func (g *Grant) hasMark(m *receipt.Mandate, prefix string) bool {
	return slices.ContainsFunc(g.marks, func(mark string) bool { return strings.Contains(m.Source, prefix+mark) })
}

// is reports whether m was imported from this same grant.
func (g *Grant) is(m *receipt.Mandate) bool {
	protocol, _, _ := strings.Cut(g.Mandate.Source, ":")
	switch {
	case m.ID == g.Mandate.ID, g.hasMark(m, protocol+":"), g.hasMark(m, samePrefix):
		return true
	case !strings.HasPrefix(m.Source, protocol+":") || strings.Contains(m.Source, samePrefix):
		return false
	}
	// The source of an ACP allowance, and any that v0.1.0 wrote, is one digest of one
	// spelling. Only the terms can tell, and in doubt it is the same grant.
	lists := [][2][]string{{g.Mandate.Payees, m.Payees}, {g.Mandate.Payers, m.Payers}, {g.Mandate.Providers, m.Providers}}
	ignored := []string{"payees", "payers", "providers"}
	if closed(m) {
		ignored = append(ignored, "starts", "expires")
	}
	return bytes.Equal(terms(g.Mandate, ignored...), terms(*m, ignored...)) &&
		(g.selective && !closed(m) || !slices.ContainsFunc(lists, func(l [2][]string) bool { _, ok := common(l[0], l[1]); return !ok }))
}

// closed reports whether a mandate is for one exact payment of one transaction.
func closed(m *receipt.Mandate) bool {
	return m.Uses == 1 && m.MinAmount != "" && m.MinAmount == m.MaxAmount && len(m.Scopes) == 1 && len(m.Payees) == 1 && len(m.Payers) == 1
}

// terms returns a mandate's limits in one spelling, less the named members.
func terms(m receipt.Mandate, without ...string) []byte {
	m.Currency = strings.ToUpper(strings.TrimSpace(m.Currency))
	if m.MinAmount == "0" {
		m.MinAmount = ""
	}
	for _, list := range []*[]string{&m.Payees, &m.Payers, &m.Providers} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return canon.Without(&m, append(without, "id", "version", "agent_id", "source")...)
}

// CheckNew refuses a grant that would add to what the log's mandates already allow
// on the same authority: the same grant again, a mandate together with one delegated
// from it, or more delegated mandates than their parent has room for.
func (g *Grant) CheckNew(issued iter.Seq2[receipt.Account, error]) error {
	siblings := make([][]receipt.Mandate, len(g.parents))
	for account, err := range issued {
		m := &account.Mandate
		switch {
		case err != nil:
			return err
		case g.is(m):
			return wire.Fault("bad_mandate", "that document is already mandate %.80q, of the agent %.80q, and grants nothing more", m.ID, m.Agent)
		case g.hasMark(m, underPrefix):
			return wire.Fault("bad_mandate", "mandate %.80q was delegated from that document, and the two together would allow more than it does", m.ID)
		}
		for i, parent := range g.parents {
			if parent.is(m) {
				return wire.Fault("bad_mandate", "the chain is delegated from what is already mandate %.80q, of the agent %.80q; claim under that", m.ID, m.Agent)
			} else if parent.hasMark(m, underPrefix) {
				siblings[i] = append(siblings[i], *m)
			}
		}
	}
	for i, parent := range g.parents {
		if limit := exceeded(&parent.Mandate, append(siblings[i], g.Mandate)); limit != "" && len(siblings[i]) > 0 {
			return wire.Fault("bad_mandate", "the chain's parent has too little left of its %s: mandate %.80q was delegated from it too (%d in all)", limit, siblings[i][0].ID, len(siblings[i]))
		}
	}
	return nil
}

// exceeded names the limit of a parent that its children could pass together, or "".
func exceeded(parent *receipt.Mandate, children []receipt.Mandate) string {
	var uses int64
	total := new(big.Int)
	for _, child := range children {
		most := child.Budget
		if child.Uses > 0 && child.MaxAmount != "" {
			most = least(most, new(big.Int).Mul(money.Int(child.MaxAmount), big.NewInt(child.Uses)).String())
		}
		if uses += child.Uses; parent.Uses > 0 && (child.Uses == 0 || uses > parent.Uses) {
			return "uses"
		}
		if total.Add(total, money.Int(most)); parent.Budget != "" && (most == "" || total.Cmp(money.Int(parent.Budget)) > 0) {
			return "budget"
		}
	}
	return ""
}
