package rail

import (
	"encoding/json"
	"net/mail"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// Parties decide only whether a request could be a repeat, and so is refused. Whether it
// is one, and so is replayed, depends on its parameters. Reading a party too loosely
// therefore costs a refusal, and reading it too strictly a second payment.

// partiesOf reads "Ann <Ann@example.com>" as ann@example.com, and sorts in a way that
// letter case does not change.
func partiesOf(given []string) (parties []string) {
	for _, party := range given {
		if address, err := mail.ParseAddress(party); err == nil {
			party = strings.ToLower(address.Address)
		} else if party = strings.TrimSpace(party); discreet(party) != party {
			party = discreet(strings.ToLower(party))
		}
		parties = append(parties, discreet(party))
	}
	slices.SortFunc(parties, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return slices.CompactFunc(parties, strings.EqualFold)
}

// partyName names several parties as one, which no mandate's list of payees has.
func partyName(parties []string) string {
	return discreet(strings.Join(slices.Compact(slices.Sorted(slices.Values(parties))), ","))
}

// discreet replaces a party that is long, or is given in full as a card can be, by
// its digest: parties are signed in clear.
func discreet(party string) string {
	if len(party) > 200 || strings.Contains(party, "{") {
		return "sha256:" + canon.Sum([]byte(party))
	}
	return party
}

// gist is a digest of parameters without what a lenient API overlooks: letter case, outer
// spaces, empty members, and whether 42 is written "42" or 42.00.
func gist(params []byte) string {
	tree, _ := decode(params)
	return canon.Sum(jsonval.Encode(blurred(tree)))
}

func blurred(tree any) any {
	switch t := tree.(type) {
	case nil:
		return ""
	case members:
		for name, value := range t {
			if t[name] = blurred(value); t[name] == "" {
				delete(t, name)
			}
		}
		if len(t) == 0 {
			return ""
		}
		return t
	case []any:
		for i, item := range t {
			t[i] = blurred(item)
		}
		return t
	}
	return nameOf(json.Number(strings.ToLower(strings.TrimSpace(textOf(tree)))))
}

// nameOf is textOf for an id or a party, where the numbers 7, 7.0 and 7e0 are one.
func nameOf(value any) string {
	if number, ok := value.(json.Number); ok {
		if shortest, err := canon.TransformLossless([]byte(number)); err == nil {
			return string(shortest)
		}
		return string(number)
	}
	return textOf(value)
}
