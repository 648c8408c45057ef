package foreign

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

var nobulex = format{
	name: "nobulex", title: "Nobulex",
	marks: [][]string{{"receipt", "chain_hash"}, {"action_ref", "timestamp_ms", "verdict"}},
	start: func(f *file) checker {
		return &nobulexChain{file: f, head: strings.Repeat("0", 64), seen: map[string]bool{}}
	},
}

const nobulexVersion = "nobulex-receipt-v0.1"

var (
	nobulexTuple  = []string{"action_type", "agent_id", "scope", "timestamp_ms"}
	nobulexSigned = append([]string{"action_ref", "verdict", "version", "metadata"}, nobulexTuple...)
)

type nobulexChain struct {
	*file
	linked bool
	head   string
	seen   map[string]bool // action_refs
}

func (c *nobulexChain) next(entry jsonval.Object) error {
	receipt, linked := entry, has(entry, "chain_hash") && has(entry, "receipt")
	if linked {
		receipt = entry.Child("receipt")
	}
	if c.passed > 0 && linked != c.linked {
		return wire.Fault("bad_link", "some receipts have links and others have none")
	}
	c.linked = linked
	if err := c.checkReceipt(receipt); err != nil || !linked {
		return err
	}
	previous := c.head
	c.head = canon.Sum([]byte(previous + receipt.Text("action_ref")))
	switch {
	case has(entry, "index") && !isNumber(entry, "index", c.passed):
		return wire.Fault("bad_sequence", "the index should be %d: an entry was dropped, added or moved", c.passed)
	case entry.Text("prev_hash") != previous:
		return wire.Fault("bad_link", "prev_hash is not the hash of the chain so far")
	case entry.Text("chain_hash") != c.head:
		return wire.Fault("bad_link", "chain_hash is not the hash of prev_hash and the action_ref")
	}
	return nil
}

func (c *nobulexChain) checkReceipt(receipt jsonval.Object) error {
	if err := c.checkSignature(receipt); err != nil {
		return err
	}
	tuple := receipt.Only(nobulexTuple...)
	switch version := receipt.Text("version"); {
	case version != nobulexVersion:
		return wire.Fault("unsupported", "the Nobulex version %.64q is not known; %s is", version, nobulexVersion)
	case len(tuple) != len(nobulexTuple) || canon.Sum(canonical(tuple)) != receipt.Text("action_ref"):
		return wire.Fault("bad_digest", "action_ref is not the digest of %s", strings.Join(nobulexTuple, ", "))
	}
	c.seen[receipt.Text("action_ref")] = true
	c.noteUnsigned(receipt.Without(nobulexSigned...).Without("signature", "signer_public_key"))
	return nil
}

func (c *nobulexChain) checkSignature(receipt jsonval.Object) error {
	signed := receipt.Only(nobulexSigned...)
	if !signed.Has("metadata") || isObject(signed.Get("metadata")) && len(signed.Child("metadata")) == 0 {
		signed = signed.Without("metadata")
	}
	candidates := c.ring.trusted
	if receipt.Text("signer_public_key") != "" {
		named := orNil(hex.DecodeString(receipt.Text("signer_public_key")))
		candidates = where(candidates, func(k keys.Public) bool { return bytes.Equal(k.Key, named) })
		if len(c.ring.trusted) == 0 {
			candidates = []keys.Public{{Key: named}}
		} else if len(candidates) == 0 {
			return wire.Fault("wrong_key", "the receipt names another key than yours: %.64q", receipt.Text("signer_public_key"))
		}
	}
	_, err := c.ring.check(candidates, canonical(signed), orNil(hex.DecodeString(receipt.Text("signature"))))
	return err
}

func (c *nobulexChain) finish() ([]string, error) {
	for _, name := range []string{"chain_length", "length"} {
		if has(c.wrapper, name) && !isNumber(c.wrapper, name, c.passed) {
			return nil, wire.Fault("cut_short", "the export holds %d receipts, and its %s says otherwise", c.passed, name)
		}
	}
	if has(c.wrapper, "head_hash") && c.wrapper.Text("head_hash") != c.head {
		return nil, wire.Fault("bad_link", "head_hash is not the hash of the last entry")
	}
	gaps := []string{"whether receipts were dropped, repeated or reordered: Nobulex's links are unsigned, so anyone can relink them"}
	if repeats := c.passed - int64(len(c.seen)); repeats > 0 {
		gaps = append(gaps, fmt.Sprintf("whether the repeated action_refs (%d) are actions or copies", repeats))
	}
	return gaps, nil
}
