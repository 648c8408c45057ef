package evm

import (
	"errors"
	"math/big"
	"slices"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
)

// A Key is an account's private key.
type Key struct{ private *secp256k1.PrivateKey }

// ParseKey reads 64 hex digits, as wallets export them.
func ParseKey(text []byte) (*Key, error) {
	var raw Hash
	var scalar secp256k1.ModNScalar
	if raw.UnmarshalText(text) != nil || scalar.SetByteSlice(raw[:]) || scalar.IsZero() {
		return nil, errors.New("an account's private key is 64 hex digits, with or without 0x")
	}
	return &Key{secp256k1.NewPrivateKey(&scalar)}, nil
}

// Address returns the key's account.
func (k *Key) Address() Address {
	sum := Keccak(k.private.PubKey().SerializeUncompressed()[1:])
	return Address(sum[12:])
}

// Sign returns r, s and v (27 or 28). The same digest always gives the same signature.
func (k *Key) Sign(digest Hash) Data {
	compact := ecdsa.SignCompact(k.private, digest[:], false)
	return slices.Concat(compact[1:], compact[:1])
}

// A Draft is an EIP-1559 transaction that moves no coin.
type Draft struct {
	ChainID     int64
	Nonce, Gas  Quantity
	Tip, FeeCap *big.Int // for each unit of gas
	To          *Address // nil makes a contract
	Input       Data
}

// SignTransaction returns what eth_sendRawTransaction takes. Its [Keccak] is the transaction's hash.
func (k *Key) SignTransaction(d Draft) Data {
	const dynamicFee = 2
	var to []byte
	if d.To != nil {
		to = d.To[:]
	}
	fields := slices.Concat(rlpInt(big.NewInt(d.ChainID)), rlpInt(big.NewInt(int64(d.Nonce))), rlpInt(d.Tip), rlpInt(d.FeeCap),
		rlpInt(big.NewInt(int64(d.Gas))), rlpBytes(to), rlpInt(new(big.Int)), rlpBytes(d.Input), rlpList(nil))
	sig := k.Sign(Keccak([]byte{dynamicFee}, rlpList(fields)))
	fields = slices.Concat(fields, rlpInt(big.NewInt(int64(sig[64]-27))),
		rlpInt(new(big.Int).SetBytes(sig[:32])), rlpInt(new(big.Int).SetBytes(sig[32:64])))
	return append(Data{dynamicFee}, rlpList(fields)...)
}

func rlpInt(n *big.Int) []byte    { return rlpBytes(n.Bytes()) }
func rlpList(items []byte) []byte { return rlpFrame(0xc0, items) }

func rlpBytes(b []byte) []byte {
	if len(b) == 1 && b[0] < 0x80 {
		return b
	}
	return rlpFrame(0x80, b)
}

func rlpFrame(base byte, content []byte) []byte {
	if len(content) <= 55 {
		return append([]byte{base + byte(len(content))}, content...)
	}
	length := big.NewInt(int64(len(content))).Bytes()
	return slices.Concat([]byte{base + 55 + byte(len(length))}, length, content)
}
