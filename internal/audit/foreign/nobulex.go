package foreign

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

var nobulex = format{
	name: "nobulex", title: "Nobulex",
	claims: func(has func(string) bool) bool {
		return has("receipt") && has("chain_hash") || has("action_ref") && has("timestamp_ms") && has("verdict")
	},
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
	linked   bool
	head     string
	seen     map[string]bool // action_refs
	unsigned loose
}

func (c *nobulexChain) next(entry object) error {
	receipt, linked := entry, entry.has("chain_hash") && entry.has("receipt")
	if linked {
		receipt = entry.child("receipt")
	}
	if c.passed > 0 && linked != c.linked {
		return wire.Fault("bad_link", "some receipts have links and others have none")
	}
	c.linked = linked
	if err := c.checkReceipt(receipt); err != nil || !linked {
		return err
	}
	previous := c.head
	c.head = canon.Sum([]byte(previous + receipt.text("action_ref")))
	switch {
	case entry.has("index") && !entry.is("index", c.passed):
		return wire.Fault("bad_sequence", "the index should be %d: an entry was dropped, added or moved", c.passed)
	case entry.text("prev_hash") != previous:
		return wire.Fault("bad_link", "prev_hash is not the hash of the chain so far")
	case entry.text("chain_hash") != c.head:
		return wire.Fault("bad_link", "chain_hash is not the hash of prev_hash and the action_ref")
	}
	return nil
}

func (c *nobulexChain) checkReceipt(receipt object) error {
	if err := c.checkSignature(receipt); err != nil {
		return err
	}
	tuple := receipt.only(nobulexTuple...)
	switch version := receipt.text("version"); {
	case version != nobulexVersion:
		return wire.Fault("unsupported", "the Nobulex version %.64q is not known; %s is", version, nobulexVersion)
	case len(tuple) != len(nobulexTuple) || canon.Sum(tuple.canonical()) != receipt.text("action_ref"):
		return wire.Fault("bad_digest", "action_ref is not the digest of %s", strings.Join(nobulexTuple, ", "))
	}
	c.seen[receipt.text("action_ref")] = true
	c.unsigned.add(receipt.without(nobulexSigned...).without("signature", "signer_public_key"))
	return nil
}

func (c *nobulexChain) checkSignature(receipt object) error {
	signed := receipt.only(nobulexSigned...)
	if metadata, ok := signed["metadata"].(map[string]any); ok && len(metadata) == 0 || signed["metadata"] == nil {
		delete(signed, "metadata")
	}
	candidates := c.ring.trusted
	if receipt.text("signer_public_key") != "" {
		named := orNil(hex.DecodeString(receipt.text("signer_public_key")))
		candidates = where(candidates, func(k keys.Public) bool { return bytes.Equal(k.Key, named) })
		if len(c.ring.trusted) == 0 {
			candidates = []keys.Public{{Key: named}}
		} else if len(candidates) == 0 {
			return wire.Fault("wrong_key", "the receipt names another key than yours: %.64q", receipt.text("signer_public_key"))
		}
	}
	_, err := c.ring.check(candidates, signed.canonical(), orNil(hex.DecodeString(receipt.text("signature"))))
	return err
}

func (c *nobulexChain) finish() ([]string, error) {
	for _, name := range []string{"chain_length", "length"} {
		if c.wrapper.has(name) && !c.wrapper.is(name, c.passed) {
			return nil, wire.Fault("cut_short", "the export holds %d receipts, and its %s says otherwise", c.passed, name)
		}
	}
	if c.wrapper.has("head_hash") && c.wrapper.text("head_hash") != c.head {
		return nil, wire.Fault("bad_link", "head_hash is not the hash of the last entry")
	}
	gaps := []string{"whether receipts were dropped, repeated or reordered: Nobulex's links are unsigned, so anyone can relink them"}
	if repeats := c.passed - int64(len(c.seen)); repeats > 0 {
		gaps = append(gaps, fmt.Sprintf("whether the repeated action_refs (%d) are actions or copies", repeats))
	}
	return append(gaps, c.unsigned.gaps()...), nil
}
