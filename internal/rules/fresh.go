package rules

import "slices"

// A freshSet holds the markers that are in the head. Every payment looks into it, so it
// has an index, which is made on first use because most readers need none.
type freshSet struct {
	all     []*marker // oldest first, as in each group
	byRef   map[string]*marker
	byGroup map[string][]*marker
	toggled []*marker // by the call under way
}

func (f *freshSet) indexed() *freshSet {
	if f.byRef == nil {
		all := f.all
		*f = freshSet{byRef: make(map[string]*marker, len(all)), byGroup: make(map[string][]*marker, len(all))}
		for _, m := range all {
			f.flip(m)
		}
	}
	return f
}

// toggle adds a marker, or removes it if it is there.
func (f *freshSet) toggle(m *marker) {
	f.indexed().flip(m)
	f.toggled = append(f.toggled, m)
}

// finish ends a call, and takes its changes back unless they are to be kept.
func (f *freshSet) finish(keep bool) {
	for i := len(f.toggled) - 1; i >= 0 && !keep; i-- {
		f.flip(f.toggled[i])
	}
	f.toggled = f.toggled[:0]
}

func (f *freshSet) flip(m *marker) {
	change := withMarker
	if f.byRef[m.Ref] == m {
		change = withoutMarker
		delete(f.byRef, m.Ref)
	} else {
		f.byRef[m.Ref] = m
	}
	f.all = change(f.all, m)
	for _, group := range [...]string{m.Group, m.Second} {
		if group == "" {
			continue
		}
		if markers := change(f.byGroup[group], m); len(markers) > 0 {
			f.byGroup[group] = markers
		} else {
			delete(f.byGroup, group)
		}
	}
}

func withMarker(markers []*marker, m *marker) []*marker {
	i := len(markers)
	for i > 0 && markers[i-1].Seq > m.Seq {
		i--
	}
	return slices.Insert(markers, i, m)
}

// withoutMarker moves the older markers up, since the oldest are mostly settled first.
func withoutMarker(markers []*marker, m *marker) []*marker {
	copy(markers[1:], markers[:slices.Index(markers, m)])
	return markers[1:]
}
