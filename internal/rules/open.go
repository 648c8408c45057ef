package rules

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

const (
	openLists = 1024
	// freshFor is how many receipts a marker stays in the head.
	freshFor = 256
)

// An openSet finds the open actions (pending, unknown or disputed) by look-ups
// alone, for the pause and for a listing. Most are settled within moments, so their
// markers start in the head, where they cost no write. Those that stay open move to
// a fixed number of lists, one for each of their groups.
type openSet struct {
	Fresh []*marker // oldest first
	// InUse has a bit for each list that is not empty, and no zeros at its end. An
	// empty list costs neither a read nor a write; what is stored for it counts for nothing.
	InUse string
}

// A marker stands for an open action.
type marker struct {
	Ref string
	// Scope and Task are the groups that it pauses. An action that is no payment
	// pauses nothing, so it is a group of its own.
	Scope, Task string
	Until       time.Time // the end of the lease, while the action is pending
	Named       bool      // it has an id
	Seq         int64     // of the receipt that made the marker
}

// groups returns the groups that a payment pauses: its scope's, then its task's or "".
func groups(in *receipt.Intent, task string) (both [2]string) {
	if both[0] = table('s').byText(in.Agent, in.Scope); task != "" {
		both[1] = table('t').byText(in.Agent, task)
	}
	return both
}

func groupsOf(a *receipt.Action) [2]string {
	if a.Intent.Payment == nil {
		return [2]string{"a" + a.Ref[:8]}
	}
	return groups(&a.Intent, a.Task)
}

func isOpen(state receipt.Status) bool {
	return state == receipt.Pending || state == receipt.Unknown || state == receipt.Disputed
}

func listOf(group string) int {
	h := fnv.New32a()
	h.Write([]byte(group))
	return int(h.Sum32() >> 8 % openLists)
}

// listsOf returns the one or two lists that some groups fall in.
func listsOf(groups [2]string) []int {
	if groups[1] == "" {
		return []int{listOf(groups[0])}
	}
	return slices.Compact([]int{listOf(groups[0]), listOf(groups[1])})
}

func (s *State) list(n int) []*marker {
	if n/8 >= len(s.open.InUse) || s.open.InUse[n/8]&(1<<(n%8)) == 0 {
		return nil
	}
	return need[[]*marker](s, openActions.nth("", int64(n)))
}

func (s *State) setList(n int, list []*marker) {
	var bits [openLists / 8]byte
	copy(bits[:], s.open.InUse)
	if bits[n/8] &^= 1 << (n % 8); len(list) > 0 {
		bits[n/8] |= 1 << (n % 8)
		put(s, openActions.nth("", int64(n)), list)
	}
	s.open.InUse = strings.TrimRight(string(bits[:]), "\x00")
}

// markersIn returns the markers of one group, oldest first.
func (s *State) markersIn(group string) (found []*marker) {
	if group == "" {
		return nil
	}
	for _, list := range [...][]*marker{s.list(listOf(group)), s.open.Fresh} {
		for _, m := range list {
			if m.Scope == group || m.Task == group {
				found = append(found, m)
			}
		}
	}
	return found
}

// track replaces an action's marker after its state has changed.
func (s *State) track(before, after *receipt.Action) {
	if isOpen(before.State) {
		this := func(m *marker) bool { return m.Ref == before.Ref }
		if i := slices.IndexFunc(s.open.Fresh, this); i >= 0 {
			s.open.Fresh = slices.Concat(s.open.Fresh[:i], s.open.Fresh[i+1:])
		} else {
			for _, n := range listsOf(groupsOf(before)) {
				s.setList(n, slices.DeleteFunc(slices.Clone(s.list(n)), this))
			}
		}
	}
	if isOpen(after.State) {
		// The clone lets go of the receipt that the ref was cut from.
		both := groupsOf(after)
		m := &marker{Ref: strings.Clone(after.Ref), Scope: both[0], Task: both[1], Named: after.Intent.ID != "", Seq: s.Head.Size}
		if after.State == receipt.Pending {
			m.Until = after.Expires
		}
		s.open.Fresh = append(s.open.Fresh, m)
	}
}

// ageMarkers moves those that are no longer fresh to their lists.
func (s *State) ageMarkers() {
	for ; len(s.open.Fresh) > 0 && s.open.Fresh[0].Seq+freshFor <= s.Head.Size; s.open.Fresh = s.open.Fresh[1:] {
		m := s.open.Fresh[0]
		for _, n := range listsOf([2]string{m.Scope, m.Task}) {
			s.setList(n, append(s.list(n), m))
		}
	}
}

// Open calls fn with each action that is pending, unknown or disputed as of a
// time, in no order.
func (s *State) Open(now time.Time, fn func(receipt.Action)) error {
	// A reader beside the writer may see a head, a list and an action of three moments.
	seen := map[string]bool{}
	visit := func(markers []*marker) error {
		for _, m := range markers {
			if seen[m.Ref] {
				continue
			}
			a := s.named(m.Ref)
			if err := s.finish(nil); err != nil {
				return err
			}
			if seen[m.Ref] = true; isOpen(a.Public.State) {
				fn(a.at(now))
			}
		}
		return s.finish(nil)
	}
	err := visit(s.open.Fresh)
	for n := 0; n < openLists && err == nil; n++ {
		err = visit(s.list(n))
	}
	return err
}
