package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// Open actions (pending, unknown or disputed) are kept in a fixed number of
// lists, so that both the pause and a listing need only look-ups by key.
const (
	openLists = 1024
	// maxOpen bounds the open payments in one scope or task, and so one list.
	maxOpen = 4096
)

// A marker stands for an open action in one group.
type marker struct {
	Group string `json:"group"`
	Ref   string `json:"ref"`
	// Until is the end of the lease while the action is pending.
	Until time.Time `json:"until,omitzero"`
	Named bool      `json:"named,omitzero"` // it has an id
}

// groups returns the groups that a payment pauses: its scope's, then its task's.
func groups(in *receipt.Intent, task string) []string {
	if task == "" {
		return []string{hashed("s", in.Agent, in.Scope)}
	}
	return []string{hashed("s", in.Agent, in.Scope), hashed("t", in.Agent, task)}
}

// groupsOf returns the groups in which an action has markers. An open action
// that is no payment pauses nothing, so it is a group of its own.
func groupsOf(a *receipt.Action) []string {
	switch {
	case a.State != receipt.Pending && a.State != receipt.Unknown && a.State != receipt.Disputed:
		return nil
	case a.Intent.Payment == nil:
		return []string{"a" + a.Ref[:8]}
	}
	return groups(&a.Intent, a.Task)
}

var listKeys = func() (keys [openLists]string) {
	for i := range keys {
		keys[i] = fmt.Sprintf("open/%03x", i)
	}
	return keys
}()

func listOf(group string) (n int) {
	for _, digit := range group[1:4] {
		n = n*16 + strings.IndexRune("0123456789abcdef", digit)
	}
	return n % openLists
}

// list returns one list. The head says which are empty, so those cost neither a
// read nor a write, and what is stored for one counts for nothing.
func (s *State) list(n int) []marker {
	if s.Head.inUse[n/8]&(1<<(n%8)) == 0 {
		return nil
	}
	return need[[]marker](s, listKeys[n])
}

func (s *State) setList(n int, list []marker) {
	if s.Head.inUse[n/8] &^= 1 << (n % 8); len(list) > 0 {
		s.Head.inUse[n/8] |= 1 << (n % 8)
		put(s, listKeys[n], list)
	}
}

// track moves an action's markers after its state has changed.
func (s *State) track(before, after *receipt.Action) {
	for _, group := range groupsOf(before) {
		n := listOf(group)
		s.setList(n, slices.DeleteFunc(slices.Clone(s.list(n)), func(m marker) bool {
			return m.Ref == before.Ref && m.Group == group
		}))
	}
	for _, group := range groupsOf(after) {
		// The clone lets go of the receipt that the ref was cut from.
		m := marker{Group: group, Ref: strings.Clone(after.Ref), Named: after.Intent.ID != ""}
		if after.State == receipt.Pending {
			m.Until = after.Expires
		}
		n := listOf(group)
		s.setList(n, append(s.list(n), m))
	}
}

// pause holds back a payment that may be the same money as an open one: an agent
// that re-plans comes back with a different intent.
func (s *State) pause(r *receipt.Receipt) (ruling Ruling) {
	if r.Intent.Payment == nil {
		return ruling
	}
	for i, group := range groups(r.Intent, r.Context.Task) {
		shared, open := [...]string{"scope", "task"}[i], 0
		list := s.list(listOf(group))
		for j := range list {
			m := &list[j]
			if m.Group != group || m.Ref == r.Intent.Reverses {
				continue
			}
			if !r.Time.Before(m.Until) {
				return Ruling{Answer: Denied, Code: "paused", BlockedBy: m.Ref, Reason: fmt.Sprintf(
					"payment %s in the same %s may have taken effect; wait until it is settled, or ask a person", m.Ref, shared)}
			}
			if open++; ruling.Answer == "" && shared == "scope" && (!m.Named || r.Intent.ID == "") {
				ruling = Ruling{Answer: Pending, Code: "paused", BlockedBy: m.Ref, Reason: fmt.Sprintf(
					"payment %s in the same scope is under way; wait for it", m.Ref)}
			}
		}
		if open >= maxOpen && ruling.Answer == "" {
			ruling = Ruling{Answer: Denied, Code: "paused", Reason: fmt.Sprintf(
				"%d payments in the same %s are under way, which is the limit; wait for them", open, shared)}
		}
	}
	return ruling
}

// Open calls fn with each action that is pending, unknown or disputed as of a
// time, in no order.
func (s *State) Open(now time.Time, fn func(receipt.Action)) error {
	for n := range openLists {
		for _, m := range s.list(n) {
			if m.Group[0] == 't' {
				continue // also listed under its scope
			}
			a := s.named(m.Ref)
			if err := s.finish(nil); err != nil {
				return err
			}
			// A reader beside the writer may see a list older than the action.
			if len(groupsOf(&a.Public)) > 0 {
				fn(a.at(now))
			}
		}
	}
	return s.finish(nil)
}
