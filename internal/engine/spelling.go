package engine

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"

	"golang.org/x/crypto/sha3"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// An EVM address means the same in any letter case: wallets write it with a checksum in
// its capitals (EIP-55), and nodes in lower case. An intent is signed as it was given, so
// a claim looks for its action under the other spellings too.

var evmAddress = text.Pattern(`\b0x[0-9a-fA-F]{40}\b`)

// mixedAddresses is how many of an intent's addresses are respelled each on its own. The
// rest follow the last of those.
const mixedAddresses = 5

// A spelling is an intent, and the arguments whose digest it holds if they are known.
type spelling struct {
	intent *receipt.Intent
	args   []store.Body
}

// otherSpellings returns none for an intent without an address. args may be nil.
func otherSpellings(in *receipt.Intent, args []byte) (others []spelling) {
	if !mayHaveAddress(in, args) {
		return nil
	}
	count := 0
	respell(in, args, func(address string) string { count++; return address })
	if count == 0 {
		return nil
	}
	add := func(spell func(address string) string) {
		s := respell(in, args, spell)
		same := func(other spelling) bool { return len(rules.Differences(s.intent, other.intent)) == 0 }
		if !same(spelling{intent: in}) && !slices.ContainsFunc(others, same) {
			others = append(others, s)
		}
	}
	count = min(count, mixedAddresses)
	if len(args) > 64<<10 { // each spelling costs a digest of them
		count = 1
	}
	for choice := range 1 << count {
		n := -1
		add(func(address string) string {
			if n = min(n+1, count-1); choice>>n&1 == 1 {
				return checksummed(address)
			}
			return strings.ToLower(address)
		})
	}
	add(func(address string) string { return "0x" + strings.ToUpper(address[2:]) })
	return others
}

// mayHaveAddress is a quick test that spares most claims the cost of respelling.
func mayHaveAddress(in *receipt.Intent, args []byte) bool {
	has := func(field string) bool { return strings.Contains(field, "0x") }
	p := in.Payment
	return has(in.Scope) || has(in.ID) || p != nil && (has(p.Currency) || has(p.Payee) || has(p.Payer)) || bytes.Contains(args, []byte("0x"))
}

func respell(in *receipt.Intent, args []byte, spell func(address string) string) spelling {
	s := spelling{intent: new(*in)}
	s.intent.Payment = clone(in.Payment)
	fields := []*string{&s.intent.Scope, &s.intent.ID}
	if p := s.intent.Payment; p != nil {
		fields = append(fields, &p.Currency, &p.Payee, &p.Payer)
	}
	for _, field := range fields {
		*field = evmAddress().ReplaceAllStringFunc(*field, spell)
	}
	if args != nil {
		s.intent.ArgsDigest = keep(&s.args, evmAddress().ReplaceAllFunc(args, func(address []byte) []byte { return []byte(spell(string(address))) }))
	}
	return s
}

func checksummed(address string) string {
	digits, h := []byte(strings.ToLower(address[2:])), sha3.NewLegacyKeccak256()
	h.Write(digits)
	for i, nibble := range hex.EncodeToString(h.Sum(nil))[:len(digits)] {
		if nibble >= '8' && digits[i] >= 'a' {
			digits[i] -= 'a' - 'A'
		}
	}
	return "0x" + string(digits)
}

// asLogged returns the request in the spelling of its action that has not failed, if the log has one.
func (req *Request) asLogged(state *rules.State) (*Request, error) {
	if len(req.spellings) == 0 {
		return req, nil
	}
	for i, s := range slices.Concat([]spelling{{intent: req.draft.Intent}}, req.spellings) {
		in := *s.intent
		in.Reverses = req.draft.Intent.Reverses // which may have been looked up since
		ref, err := state.Find(&in)
		if err != nil {
			return nil, err
		} else if ref == "" {
			continue
		}
		switch a, err := state.Action(ref, req.began); {
		case err != nil:
			return nil, err
		case a.State == receipt.Failed:
			continue
		case i == 0:
			return req, nil
		}
		logged := *req
		logged.draft.Intent, logged.fingerprint = &in, in.Fingerprint()
		if s.args != nil { // a repeat after its window will store them
			logged.bodies = slices.Concat(s.args, req.bodies[1:])
		}
		return &logged, nil
	}
	return req, nil
}
