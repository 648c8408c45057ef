package console

import (
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// A tree holds who is whose child among the mandates, and where their histories are. A
// family is the children of one mandate or, under "", those with no parent.
type tree struct {
	mandates table[node]
	families lists[string]
	// current holds, for each family, the places of the mandates that have not ended. One that has
	// ended stays until pick meets it.
	current map[string][]int32
	held    lists[string] // each agent's mandates
	orders  lists[int64]  // the controls on each agent
}

type node struct {
	History []int64 // its latest versions, and its revocation
	Place   int32   // in its family
	Expires time.Time
	Revoked bool
}

func newTree(s *scratch) tree {
	return tree{table[node]{s, "m"}, newLists[string](s, "f"), map[string][]int32{}, newLists[string](s, "h"), newLists[int64](s, "o")}
}

func (t *tree) add(r *receipt.Receipt) {
	switch {
	case r.Kind == receipt.KindMandate:
		t.issue(r.Mandate, r.Seq)
	case r.Control == "revoke":
		n := t.mandates.get(r.Target)
		n.Revoked = true
		t.record(r.Target, n, r.Seq)
	case r.Control == "freeze", r.Control == "unfreeze", r.Control == "release":
		t.orders.add(r.Target, r.Seq)
	case r.Kind == receipt.KindControl && r.Agent != "":
		t.orders.add(r.Agent, r.Seq)
	}
}

func (t *tree) issue(m *receipt.Mandate, seq int64) {
	n := t.mandates.get(m.ID)
	if n.History == nil {
		n.Place = int32(t.families.add(m.Parent, m.ID))
		t.held.add(m.Agent, m.ID)
	}
	if i, listed := slices.BinarySearch(t.current[m.Parent], n.Place); !listed {
		t.current[strings.Clone(m.Parent)] = slices.Insert(t.current[m.Parent], i, n.Place)
	}
	n.Expires = m.Expires
	t.record(m.ID, n, seq)
}

func (t *tree) record(id string, n node, seq int64) {
	n.History = append(n.History[max(0, len(n.History)-pageSize+1):], seq)
	t.mandates.put(id, n)
}

// pick returns up to limit ids of a family: the newest that have not ended, and then the newest
// that have. It drops from current those that it passes over, so each costs only one visit.
func (t *tree) pick(parent string, now time.Time, limit int) (ids []string) {
	var kept []int32
	current := t.current[parent]
	i := len(current)
	for ; i > 0 && len(kept) < limit; i-- {
		id := t.families.at(parent, int(current[i-1]))
		if n := t.mandates.get(id); !n.Revoked && (n.Expires.IsZero() || now.Before(n.Expires)) {
			kept, ids = append(kept, n.Place), append(ids, id)
		}
	}
	if slices.Reverse(kept); len(current) > 0 {
		t.current[strings.Clone(parent)] = append(current[:i], kept...)
	}
	for i := t.families.len(parent) - 1; i >= 0 && len(ids) < limit; i-- {
		if !slices.Contains(kept, int32(i)) {
			ids = append(ids, t.families.at(parent, i))
		}
	}
	return ids
}
