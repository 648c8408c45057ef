// Package x402 reads x402's "exact" scheme on EVM chains, in versions 1 and 2,
// and checks a signed payment against what an action may pay.
package x402

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
)

// MaxMessage bounds a payment, a demand or a settlement, in bytes.
const MaxMessage = 256 << 10

// lastSecond is the end of the year 9999, past which no receipt can name a time.
const lastSecond = 253402300799

// An Authorization is EIP-3009's TransferWithAuthorization.
type Authorization struct {
	From        evm.Address `json:"from"`
	To          evm.Address `json:"to"`
	Value       string      `json:"value"`
	ValidAfter  string      `json:"validAfter"`
	ValidBefore string      `json:"validBefore"`
	Nonce       evm.Hash    `json:"nonce"`
}

// A Payload is a signed payment.
type Payload struct {
	Authorization
	Version int
	// Asset has no token in version 1, whose payloads do not name one.
	Asset   Asset
	Expires time.Time
	// JSON is the payload as it is sent, less the base64.
	JSON []byte
}

// ID names the payment on its chain. It is known before the payment is sent, is
// the same after a reorganisation, and differs for two in one transaction.
func (p *Payload) ID() string { return fmt.Sprintf("%s/%s/%s", p.Asset, p.From, p.Nonce) }

// Header returns the request header that carries the payment.
func (p *Payload) Header() (name, value string) {
	if name = "PAYMENT-SIGNATURE"; p.Version == 1 {
		name = "X-PAYMENT"
	}
	return name, base64.StdEncoding.EncodeToString(p.JSON)
}

// ParsePayload reads a payment header, or the JSON in one.
func ParsePayload(message []byte) (*Payload, error) {
	p, err := parsePayload(message)
	if err != nil {
		return nil, fmt.Errorf("the x402 payment cannot be used: %w", err)
	}
	return p, nil
}

func parsePayload(message []byte) (p *Payload, err error) {
	var top, inner, signed jsonval.Object
	var offer Offer
	var signature evm.Data
	p = new(Payload)
	if p.JSON, err = Decode(message, &top); err != nil {
		return nil, err
	}
	if p.Version, err = readVersion(top); err != nil {
		return nil, err
	}
	if p.Version == 1 {
		offer.Asset.Chain, err = readChain(top)
	} else if err = top.Need(members{"accepted": &offer.raw}); err == nil {
		err = offer.read(p.Version)
	}
	if p.Asset = offer.Asset; err != nil {
		return nil, err
	}
	if err = top.Need(members{"payload": &inner}); err != nil {
		return nil, err
	}
	// A facilitator picks the transfer method by which members are present.
	if err = inner.Need(members{"authorization": &signed, "signature": &signature}); err != nil || len(inner) != 2 {
		return nil, errors.New("its payload must hold just a signature and an authorization: the only transfer method supported is eip3009")
	}
	err = signed.Need(members{"from": &p.From, "to": &p.To, "value": &p.Value, "validAfter": &p.ValidAfter,
		"validBefore": &p.ValidBefore, "nonce": &p.Nonce})
	if err != nil {
		return nil, err
	}
	seconds, err := strconv.ParseUint(p.ValidBefore, 10, 63)
	switch p.Expires = time.Unix(int64(min(seconds, lastSecond)), 0).UTC(); {
	case err != nil:
		return nil, fmt.Errorf("its validBefore, %.40q, is not a time in seconds", p.ValidBefore)
	case uint256(p.Value) == nil || len(signature) == 0:
		return nil, errors.New("it needs a signature, and a value in decimal digits")
	}
	return p, nil
}

// uint256 returns nil unless digits is such a number in its shortest form.
func uint256(digits string) *big.Int {
	if len(digits) > 78 {
		return nil
	}
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok || n.Sign() < 0 || n.BitLen() > 256 || n.String() != digits {
		return nil
	}
	return n
}

// Decode reads a message given as JSON, or as a header with or without its name.
// It returns the JSON.
func Decode(message []byte, into any) ([]byte, error) {
	if len(message) > MaxMessage {
		return nil, fmt.Errorf("it is past the limit of %d KiB", MaxMessage>>10)
	}
	if !bytes.HasPrefix(bytes.TrimSpace(message), []byte("{")) {
		value := string(message[bytes.IndexByte(message, ':')+1:])
		var err error
		if message, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(value), ""), "=")); err != nil || len(message) == 0 {
			return nil, errors.New("it is neither JSON nor base64")
		}
	}
	// With a member given twice, we and a facilitator could read different ones.
	if _, err := canon.Transform(message); err != nil {
		return nil, err
	}
	return message, json.Unmarshal(message, into)
}

// members maps names to where their values go.
type members = map[string]any

func readVersion(o jsonval.Object) (v int, err error) {
	if err = o.Need(members{"x402Version": &v}); err == nil && v != 1 && v != 2 {
		err = fmt.Errorf("its x402Version is %d, and only 1 and 2 are supported", v)
	}
	return v, err
}

// readChain reads the scheme and the network.
func readChain(o jsonval.Object) (int64, error) {
	var scheme, network string
	if err := o.Need(members{"scheme": &scheme, "network": &network}); err != nil {
		return 0, err
	}
	if scheme != "exact" {
		return 0, fmt.Errorf("its scheme is %.40q, and only exact is supported", scheme)
	}
	return parseNetwork(network)
}
