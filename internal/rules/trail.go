package rules

import (
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/receipt"
)

// A trail is one entry of a search index: the set of actions, by their Seq, that
// have ever had one value of a field. The set is for searching: only a writer keeps it, and no rule reads it.
//
// New members gather in the trail's own record, so most cost no write beside it,
// and then move to blocks that each cover a range of seqs.
type trail struct {
	Recent []int64
	Spilt  bool
	First  effect // in the trail of a provider's id
}

const (
	indexRecent = 64
	blockBits   = 12
	// maxBlocks keeps the list of a trail's blocks under 100 KB. A trail that
	// reaches it, after some 120 million receipts, is no longer used.
	maxBlocks = 30_000
)

// The fields that have trails.
const (
	ByAgent      = "agent"
	ByTask       = "task"
	ByPayee      = "payee"
	ByProviderID = "provider_id"
	ByFailed     = "failed" // with the value ""
)

func blocksKey(trail string) string { return string(blockLists) + trail }

// addToIndexes adds an action to the trails of the values that it has just gained.
func (s *State) addToIndexes(before, after *receipt.Action) {
	if s.changed == nil {
		return
	}
	s.listPrecedent(before, after)
	if pay := after.Intent.Payment; before.State == "" {
		if s.extend(trails.byText(ByAgent, after.Intent.Agent), after.Seq); pay != nil && pay.Payee != "" {
			s.extend(trails.byText(ByPayee, pay.Payee), after.Seq)
		}
	}
	if after.Task != before.Task && after.Task != "" {
		s.extend(trails.byText(ByTask, after.Task), after.Seq)
	}
	if after.ProviderID != before.ProviderID && after.ProviderID != "" {
		s.extend(trails.byText(ByProviderID, after.ProviderID), after.Seq)
	}
	if after.State != before.State && after.State == receipt.Failed {
		s.extend(trails.byText(ByFailed, ""), after.Seq)
	}
}

func union(a, b []int64) []int64 {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func (s *State) extend(key string, seq int64) {
	t, _ := get[trail](s, key)
	if t.Recent = append(t.Recent, seq); len(t.Recent) < indexRecent {
		put(s, key, t)
		return
	}
	numbers, _ := get[[]int64](s, blocksKey(key))
	known := len(numbers)
	for rest := union(t.Recent, nil); len(rest) > 0 && len(numbers) < maxBlocks; {
		block := rest[0] >> blockBits
		n, _ := slices.BinarySearch(rest, (block+1)<<blockBits)
		members, found := get[[]int64](s, blocks.nth(key, block))
		if put(s, blocks.nth(key, block), union(members, rest[:n])); !found {
			numbers = union(numbers, []int64{block})
		}
		rest = rest[n:]
	}
	if len(numbers) > known {
		put(s, blocksKey(key), numbers)
	}
	put(s, key, trail{Spilt: true, First: t.First})
}

// FailureMark returns a value that changes when an action fails, so that the trail
// of failures need not be read again until then.
func (s *State) FailureMark() [2]int64 {
	t, _ := get[trail](s, trails.byText(ByFailed, ""))
	if n := len(t.Recent); n > 0 {
		return [2]int64{int64(n), t.Recent[n-1]}
	} else if t.Spilt {
		// It is empty again after every indexRecent failures, which take as many receipts.
		return [2]int64{-1, s.Head.Size / indexRecent}
	}
	return [2]int64{}
}

// Trail calls fn, until it returns false, with the Seq of each action below end that
// has ever had a value, newest first. If ok is false, every action must be looked at.
func (s *State) Trail(field, value string, end int64, fn func(seq int64) bool) (ok bool, err error) {
	key := trails.byText(field, value)
	t, _ := get[trail](s, key)
	var numbers []int64
	if t.Spilt {
		numbers = need[[]int64](s, blocksKey(key))
	}
	if err := s.finish(nil); err != nil || len(numbers) >= maxBlocks {
		return false, err
	}
	pending := union(t.Recent, nil)
	for i := len(numbers) - 1; i >= -1; i-- {
		var floor int64 // whatever is still to be read lies below it
		if i >= 0 {
			if floor = numbers[i] << blockBits; floor >= end {
				continue
			}
			pending = union(pending, need[[]int64](s, blocks.nth(key, numbers[i])))
			if err := s.finish(nil); err != nil {
				return true, fmt.Errorf("searching by %s: %w", field, err)
			}
		}
		for n := len(pending) - 1; n >= 0 && pending[n] >= floor; n-- {
			if seq := pending[n]; seq < end && !fn(seq) {
				return true, nil
			}
			pending = pending[:n]
		}
	}
	return true, nil
}
