package evm

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"golang.org/x/crypto/sha3"
)

// A Quantity is a number that JSON-RPC writes in hex. It also names a block.
type Quantity uint64

// MarshalText writes 0x and the shortest hex.
func (q Quantity) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%#x", uint64(q)), nil }

// UnmarshalText reads 0x and hex, up to 2^63-1.
func (q *Quantity) UnmarshalText(text []byte) error {
	digits, ok := strings.CutPrefix(string(text), "0x")
	n, err := strconv.ParseUint(digits, 16, 63)
	if !ok || err != nil {
		return fmt.Errorf("%.40q is not a quantity", text)
	}
	*q = Quantity(n)
	return nil
}

// Wei is an amount of the chain's own coin.
type Wei big.Int

// Int returns the amount.
func (w *Wei) Int() *big.Int { return (*big.Int)(w) }

// MarshalText writes 0x and the shortest hex.
func (w *Wei) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%#x", w.Int()), nil }

// UnmarshalText reads 0x and up to 64 hex digits.
func (w *Wei) UnmarshalText(text []byte) error {
	if digits, ok := strings.CutPrefix(string(text), "0x"); ok && len(digits) <= 64 {
		if n, ok := w.Int().SetString(digits, 16); ok && n.Sign() >= 0 {
			return nil
		}
	}
	return fmt.Errorf("%.40q is not an amount", text)
}

// Data is bytes that JSON-RPC writes in hex.
type Data []byte

func (d Data) String() string { return "0x" + hex.EncodeToString(d) }

// MarshalText writes 0x and hex.
func (d Data) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads hex in either case, with or without 0x.
func (d *Data) UnmarshalText(text []byte) (err error) {
	*d, err = hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(string(text))), "0x"))
	return err
}

// An Address names an account.
type Address [20]byte

func (a Address) String() string { return Data(a[:]).String() }

// MarshalText writes 0x and lower-case hex.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads an address as [Data] does.
func (a *Address) UnmarshalText(text []byte) error { return fill(a[:], "an address", text) }

// A Hash names a block or a transaction, or is a topic.
type Hash [32]byte

func (h Hash) String() string { return Data(h[:]).String() }

// MarshalText writes 0x and lower-case hex.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads a hash as [Data] does.
func (h *Hash) UnmarshalText(text []byte) error { return fill(h[:], "a hash", text) }

// fill decodes hex of a fixed length. Its error does not quote the text, which may
// be a private key given in the wrong place.
func fill(out []byte, what string, text []byte) error {
	var d Data
	if d.UnmarshalText(text) != nil || len(d) != len(out) {
		return fmt.Errorf("%s is 0x and %d hex digits", what, 2*len(out))
	}
	copy(out, d)
	return nil
}

// Keccak returns the Keccak-256 of the parts, joined.
func Keccak(parts ...[]byte) Hash {
	h := sha3.NewLegacyKeccak256()
	for _, part := range parts {
		h.Write(part)
	}
	return Hash(h.Sum(nil))
}
