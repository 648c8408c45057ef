package console

import (
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// A tree holds who is whose child among the mandates, and where their histories are.
type tree struct {
	top      family
	mandates map[string]*node
	held     map[string][]string // each agent's mandates
	orders   map[string][]int64  // the controls on each agent
}

type node struct {
	id       string
	history  []int64 // its versions, and its revocation
	expires  time.Time
	revoked  bool
	listed   bool // in its family's current
	children family
}

// A family is the children of one mandate, or those with no parent. Both lists have the newest last.
type family struct {
	all []*node
	// current holds all that have not ended, and some that have not yet been seen to.
	current []*node
}

func newTree() tree {
	return tree{mandates: map[string]*node{}, held: map[string][]string{}, orders: map[string][]int64{}}
}

func (t *tree) add(r *receipt.Receipt) {
	switch {
	case r.Kind == receipt.KindMandate:
		t.issue(r.Mandate, r.Seq)
	case r.Control == "revoke":
		n := t.mandates[r.Target]
		n.revoked, n.history = true, append(n.history, r.Seq)
	case r.Control == "freeze", r.Control == "unfreeze", r.Control == "release":
		t.orders[strings.Clone(r.Target)] = append(t.orders[r.Target], r.Seq)
	case r.Kind == receipt.KindControl && r.Agent != "":
		t.orders[strings.Clone(r.Agent)] = append(t.orders[r.Agent], r.Seq)
	}
}

func (t *tree) issue(m *receipt.Mandate, seq int64) {
	n, siblings := t.mandates[m.ID], t.familyOf(m.Parent)
	if n == nil {
		n = &node{id: strings.Clone(m.ID)}
		t.mandates[n.id], siblings.all = n, append(siblings.all, n)
		t.held[strings.Clone(m.Agent)] = append(t.held[m.Agent], n.id)
	}
	if n.history, n.expires = append(n.history, seq), m.Expires; !n.listed {
		n.listed, siblings.current = true, append(siblings.current, n)
	}
}

// familyOf returns a mandate's children or, for "", the mandates with no parent.
func (t *tree) familyOf(parent string) *family {
	if parent == "" {
		return &t.top
	}
	if n := t.mandates[parent]; n != nil {
		return &n.children
	}
	return &family{}
}

// pick returns up to limit ids: the newest that have not ended, and then the newest that
// have. It drops from current those that it passes over, so each costs only one visit.
func (f *family) pick(now time.Time, limit int) (ids []string) {
	var kept []*node
	i := len(f.current)
	for ; i > 0 && len(kept) < limit; i-- {
		n := f.current[i-1]
		if n.listed = !n.revoked && (n.expires.IsZero() || now.Before(n.expires)); n.listed {
			kept, ids = append(kept, n), append(ids, n.id)
		}
	}
	slices.Reverse(kept)
	f.current = append(f.current[:i], kept...)
	for i := len(f.all) - 1; i >= 0 && len(ids) < limit; i-- {
		if !f.all[i].listed {
			ids = append(ids, f.all[i].id)
		}
	}
	return ids
}
