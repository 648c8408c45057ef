package verify

import (
	"encoding/hex"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/keys"
)

// noteEra begins a new era if the receipt that has just passed changed the key or the name.
func (p *replay) noteEra() {
	head := &p.state.Head
	if n := len(p.past.Eras); n == 0 || p.past.Eras[n-1].Key != head.Key || p.past.Eras[n-1].Name != head.Name {
		p.past.Eras = append(p.past.Eras, memory.Era{From: head.Size, Key: head.Key, Name: head.Name})
	}
}

// eraAt returns the era in which the log had the given size, which must be at least 1.
func (p *replay) eraAt(size int64) memory.Era {
	i := len(p.past.Eras) - 1
	for p.past.Eras[i].From > size {
		i--
	}
	return p.past.Eras[i]
}

func (p *replay) wasNamed(name string) bool {
	return slices.ContainsFunc(p.past.Eras, func(e memory.Era) bool { return e.Name == name })
}

var errBadSignature = wire.Fault("bad_signature", "the signature does not match: the receipt was changed, or the log's key did not sign it")

// badSignature returns the fault for a receipt that the current key did not sign.
func (p *replay) badSignature(e *wire.Entry) error {
	for _, old := range p.past.Eras {
		if key := rules.PublicKey(old.Key); sig.Verify(key, e.Message(), e.Sig) {
			return wire.Fault("retired_key", "the receipt is signed by a key that the log had retired, %s", keys.Public{Name: old.Name, Key: key})
		}
	}
	return errBadSignature
}

// begin judges the first receipt, which names the key that signs it.
func (p *replay) begin(e *wire.Entry, apply func(*wire.Entry) error) error {
	named := keys.Public{Name: e.Receipt.Name, Key: rules.PublicKey(e.Receipt.Key)}
	signedBy := func(key keys.Public) bool { return sig.Verify(key.Key, e.Message(), e.Sig) }
	selfSigned, trusted := signedBy(named), slices.ContainsFunc(p.opts.Keys, signedBy)
	switch {
	case len(p.opts.Keys) > 0 && !trusted && selfSigned:
		return wrongFirstKey(named)
	case len(p.opts.Keys) > 0 && !trusted, !trusted && !selfSigned && e.Receipt.Key != "":
		return errBadSignature
	}
	if err := apply(e); err != nil {
		return err
	}
	if !selfSigned {
		return wire.Fault("bad_genesis", "the genesis names one key and is signed by another")
	}
	p.past.Began = e.Receipt.Time
	return nil
}

func wrongFirstKey(named keys.Public) error {
	return wire.Fault("wrong_key", "the log is signed by another key than yours: it names %s as its first, from which trust must flow", named)
}

// checkKeys checks that each of the auditor's keys has signed something. It is enough
// to find the key among the eras: the first key signed the genesis, and each later
// one signed the rotation that adopted it.
func (p *replay) checkKeys() error {
	for _, key := range p.opts.Keys {
		if !slices.ContainsFunc(p.past.Eras, func(e memory.Era) bool { return e.Key == hex.EncodeToString(key.Key) }) {
			return wire.Fault("wrong_key", "your key %s signed nothing here: it is not this log's, or the file is older than the rotation to it", key)
		}
	}
	return nil
}
