package rules

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

const (
	openLists = 1024
	// freshFor is how many receipts a marker stays in the head.
	freshFor = 256
	// verifierFreshFor is longer, because a verifier does not store its head at each commit.
	verifierFreshFor = 4096
	// pageMarkers keeps a list's page to 64 KB. Any agent's receipt may have to move a
	// marker to a list, so a list too long to store would stop the whole log.
	pageMarkers = 1024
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

// A marker stands for an open action. In a list it has one group and no Seq, which
// makes it 62 bytes. An empty one is a link: first in a page, it says that another follows.
type marker struct {
	Ref string
	// Group and Second are the groups that it pauses. An action that is no payment
	// pauses nothing, so it is a group of its own.
	Group, Second string
	Until         time.Time // the end of the lease, while the action is pending
	Named         bool      // it has an id
	Seq           int64     // of the receipt that made the marker
}

func groupOf(sort, agent, name string) string {
	sum := sha256.Sum256(appendParts(make([]byte, 0, 2*maxPlain), sort, agent, name))
	return string(sum[:16])
}

// A grouping is the groups of a payment, with what they follow from.
type grouping struct {
	agent, scope, task string
	both               [2]string
}

// groups returns the groups that a payment pauses: its scope's, then its task's or "".
// It remembers the last, since one claim asks several times.
func (s *State) groups(in *receipt.Intent, task string) [2]string {
	g := &s.grouped
	if g.scope != in.Scope || g.agent != in.Agent || g.task != task || g.both[0] == "" {
		if *g = (grouping{in.Agent, in.Scope, task, [2]string{groupOf("scope", in.Agent, in.Scope)}}); task != "" {
			g.both[1] = groupOf("task", in.Agent, task)
		}
	}
	return g.both
}

func (s *State) groupsOf(a *receipt.Action) [2]string {
	if a.Intent.Payment == nil {
		return [2]string{groupOf("action", "", a.Ref)}
	}
	return s.groups(&a.Intent, a.Task)
}

func isOpen(state receipt.Status) bool {
	return state == receipt.Pending || state == receipt.Unknown || state == receipt.Disputed
}

func listOf(group string) int {
	if len(group) < 2 { // only in a damaged record
		return 0
	}
	return (int(group[0])<<8 | int(group[1])) % openLists
}

// listsOf returns the one or two lists that some groups fall in.
func listsOf(groups [2]string) []int {
	if groups[1] == "" {
		return []int{listOf(groups[0])}
	}
	return slices.Compact([]int{listOf(groups[0]), listOf(groups[1])})
}

func listKey(n, page int) string { return openActions.nth("", int64(page*openLists+n)) }

func (m *marker) isLink() bool { return m.Ref == "" }

func (s *State) inUse(n int) bool {
	return n/8 < len(s.listsInUse) && s.listsInUse[n/8]&(1<<(n%8)) != 0
}

// list returns a list's pages, which must not be changed.
func (s *State) list(n int) (pages [][]*marker) {
	for more := s.inUse(n); more; {
		page := need[[]*marker](s, listKey(n, len(pages)))
		pages, more = append(pages, page), len(page) > 0 && page[0].isLink()
	}
	return pages
}

// savePage stores one page of a list, unless the whole list is empty.
func (s *State) savePage(n int, pages [][]*marker, i int) {
	s.listsChanged = true
	var bits [openLists / 8]byte
	copy(bits[:], s.listsInUse)
	bits[n/8] &^= 1 << (n % 8)
	if slices.ContainsFunc(pages, func(page []*marker) bool { return len(page) > 0 && !page[len(page)-1].isLink() }) {
		bits[n/8] |= 1 << (n % 8)
		put(s, listKey(n, i), pages[i])
	}
	s.listsInUse = strings.TrimRight(string(bits[:]), "\x00")
}

// markersIn returns the markers of one group, which must not be changed or kept.
func (s *State) markersIn(group string) (found []*marker) {
	if group == "" {
		return nil
	}
	for _, page := range s.list(listOf(group)) {
		for _, m := range page {
			if m.Group == group {
				found = append(found, m)
			}
		}
	}
	fresh := s.fresh.indexed().byGroup[group]
	if found == nil {
		return fresh
	}
	return append(found, fresh...)
}

// updateMarker replaces an action's marker after its state has changed.
func (s *State) updateMarker(before, after *receipt.Action) {
	var m *marker
	if isOpen(after.State) {
		both := s.groupsOf(after)
		// The clone lets go of the receipt that the ref was cut from.
		m = &marker{Ref: strings.Clone(after.Ref), Group: both[0], Second: both[1], Named: after.Intent.ID != "", Seq: s.Head.Size}
		if after.State == receipt.Pending {
			m.Until = after.Expires
		}
	}
	if isOpen(before.State) {
		old := s.fresh.indexed().byRef[before.Ref]
		if old == nil {
			for _, n := range listsOf(s.groupsOf(before)) { // the groups change only while it is not open
				s.relist(n, before.Ref, m)
			}
			return
		}
		s.fresh.toggle(old)
	}
	if m != nil {
		s.fresh.toggle(m)
	}
}

func (m *marker) listed(group string) *marker {
	return &marker{Ref: m.Ref, Group: group, Until: m.Until, Named: m.Named}
}

// relist takes an action out of a list, or gives it the marker next. That stays
// in the same page, or a reader who is going through the pages could miss it.
func (s *State) relist(n int, ref string, next *marker) {
	this := func(m *marker) bool { return m.Ref == ref }
	pages := s.list(n)
	for i, page := range pages {
		if !slices.ContainsFunc(page, this) {
			continue
		}
		pages[i] = slices.DeleteFunc(slices.Clone(page), this)
		for _, m := range page {
			if next != nil && this(m) {
				pages[i] = append(pages[i], next.listed(m.Group))
			}
		}
		s.savePage(n, pages, i)
	}
}

// enlist adds a marker to the first page with room, in the list of each of its groups.
func (s *State) enlist(m *marker) {
	for _, group := range [...]string{m.Group, m.Second} {
		if group == "" {
			continue
		}
		n := listOf(group)
		pages := s.list(n)
		i := slices.IndexFunc(pages, func(page []*marker) bool { return len(page) < pageMarkers })
		if i < 0 {
			if i = len(pages); i > 0 {
				pages[i-1] = slices.Concat([]*marker{{}}, pages[i-1])
				s.savePage(n, pages, i-1)
			}
			pages = append(pages, nil)
		}
		pages[i] = append(pages[i], m.listed(group))
		s.savePage(n, pages, i)
	}
}

// moveOldestMarker moves the oldest marker from the head to its lists, once it is
// freshFor receipts old. It skips a receipt that has changed lists already, so that no
// receipt rewrites more than two. Such a receipt adds no marker to the head, which
// therefore never holds more than freshFor.
func (s *State) moveOldestMarker() {
	age := int64(freshFor)
	if s.spill != nil {
		age = verifierFreshFor
	}
	if fresh := s.fresh.all; len(fresh) > 0 && fresh[0].Seq+age <= s.Head.Size && !s.listsChanged {
		s.enlist(fresh[0])
		s.fresh.toggle(fresh[0])
	}
}

// OpenRefs returns the action_refs of the actions that are pending, unknown or disputed,
// in no order. Beside a writer, some may have been settled by the time they are read.
func (s *State) OpenRefs() (refs []string, err error) {
	var inUse []int
	for n := range openLists {
		if s.inUse(n) {
			inUse = append(inUse, n)
		}
	}
	s.fetch(len(inUse), func(i int) string { return listKey(inUse[i], 0) })
	markers := slices.Clone(s.fresh.all)
	for _, n := range inUse {
		markers = append(markers, slices.Concat(s.list(n)...)...)
	}
	seen := map[string]bool{}
	for _, m := range markers {
		if !m.isLink() && !seen[m.Ref] {
			seen[m.Ref], refs = true, append(refs, m.Ref)
		}
	}
	return refs, s.finish(nil)
}

// Open calls fn with each action that is open as of a time, in no order.
func (s *State) Open(now time.Time, fn func(receipt.Action)) error {
	refs, err := s.OpenRefs()
	if err != nil {
		return err
	}
	return s.Actions(refs, now, func(a receipt.Action) bool {
		if isOpen(a.State) {
			fn(a)
		}
		return true
	})
}
