package differential

import "math/rand/v2"

// dice make each story's choices. A story turns on only some of the features, since
// with all of them at once nearly every claim would be refused for the same few reasons.
type dice struct {
	*rand.Rand
	features map[string]bool
}

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0)), map[string]bool{}} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// on reports whether the story has a feature, which that percentage of stories do.
func (d dice) on(feature string, percent int) bool {
	if _, drawn := d.features[feature]; !drawn {
		d.features[feature] = d.chance(percent)
	}
	return d.features[feature]
}

// uses reports whether to use a feature this time.
func (d dice) uses(feature string, percent int) bool { return d.on(feature, percent) && d.chance(60) }

// pick returns the zero value if there is nothing to pick.
func pick[T any](d dice, from ...T) (chosen T) {
	if len(from) > 0 {
		chosen = from[d.IntN(len(from))]
	}
	return chosen
}

// recent picks, mostly from the last few.
func recent[T any](d dice, from []T) T {
	if d.chance(75) {
		from = from[max(0, len(from)-1-d.IntN(3)):]
	}
	return pick(d, from...)
}

// some picks one or more, in a random order.
func some[T any](d dice, from ...T) (chosen []T) {
	for _, i := range d.Perm(len(from))[:1+d.IntN(len(from))] {
		chosen = append(chosen, from[i])
	}
	return chosen
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
