package x402

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
)

// A Demand is a seller's 402: the body in version 1, and the PAYMENT-REQUIRED
// header in version 2.
type Demand struct {
	Version int
	// Offers are the ways to pay that are supported.
	Offers []Offer

	// unread are the chains of other offers, which another client might take up.
	unread []int64
	raw    jsonval.Object
}

// An Offer is one of a demand's payment requirements.
type Offer struct {
	Asset   Asset
	Amount  string
	PayTo   evm.Address
	Seconds int64 // maxTimeoutSeconds

	tokenName, tokenVersion string
	raw                     jsonval.Object
}

// ParseDemand reads a demand. One with no supported offer is an error.
func ParseDemand(message []byte) (*Demand, error) {
	d := new(Demand)
	if err := d.read(message); err != nil {
		return nil, fmt.Errorf("the x402 demand cannot be used: %w", err)
	}
	return d, nil
}

// DemandIn reads the demand in a 402 of either version.
func DemandIn(header http.Header, body []byte) (*Demand, error) {
	if required := header.Get("PAYMENT-REQUIRED"); required != "" {
		return ParseDemand([]byte(required))
	}
	return ParseDemand(body)
}

func (d *Demand) read(message []byte) (err error) {
	var accepts []jsonval.Object
	if _, err = Decode(message, &d.raw); err != nil {
		return err
	}
	if d.Version, err = readVersion(d.raw); err != nil {
		return err
	}
	err = d.raw.Need(members{"accepts": &accepts})
	for _, raw := range accepts {
		offer := Offer{raw: raw}
		if unsupported := offer.read(d.Version); unsupported != nil {
			err, d.unread = cmp.Or(err, unsupported), append(d.unread, offer.Asset.Chain)
		} else {
			d.Offers = append(d.Offers, offer)
		}
	}
	if len(d.Offers) > 0 {
		return nil
	}
	return cmp.Or(err, errors.New("it offers no way to pay"))
}

func (o *Offer) read(version int) (err error) {
	if o.Asset.Chain, err = readChain(o.raw); err != nil {
		return err
	}
	price := "amount"
	if version == 1 {
		price = "maxAmountRequired"
	}
	var extra jsonval.Object
	err = o.raw.Need(members{price: &o.Amount, "asset": &o.Asset.Token, "payTo": &o.PayTo, "maxTimeoutSeconds": &o.Seconds, "extra": &extra})
	if err != nil {
		return err
	}
	if extra.Get("assetTransferMethod") != nil {
		var method string
		if extra.Need(members{"assetTransferMethod": &method}) != nil || method != "eip3009" {
			return fmt.Errorf("its transfer method is %.40q, and only eip3009 is supported", method)
		}
	}
	return extra.Need(members{"name": &o.tokenName, "version": &o.tokenVersion})
}

// Digest returns the EIP-712 hash that the payer signs. The numbers in a are valid.
func (o *Offer) Digest(a *Authorization) evm.Hash {
	text := func(s string) []byte { sum := evm.Keccak([]byte(s)); return sum[:] }
	number := func(digits string) []byte { return uint256(digits).FillBytes(make([]byte, 32)) }
	address := func(a evm.Address) []byte { word := Word(a); return word[:] }
	domain := evm.Keccak(text("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"),
		text(o.tokenName), text(o.tokenVersion), number(strconv.FormatInt(o.Asset.Chain, 10)), address(o.Asset.Token))
	message := evm.Keccak(
		text("TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"),
		address(a.From), address(a.To), number(a.Value), number(a.ValidAfter), number(a.ValidBefore), a.Nonce[:])
	return evm.Keccak([]byte{0x19, 0x01}, domain[:], message[:])
}

// Word returns an address as a topic or an argument.
func Word(a evm.Address) (word evm.Hash) {
	copy(word[12:], a[:])
	return word
}

const types = `{"EIP712Domain":[{"name":"name","type":"string"},{"name":"version","type":"string"},
{"name":"chainId","type":"uint256"},{"name":"verifyingContract","type":"address"}],
"TransferWithAuthorization":[{"name":"from","type":"address"},{"name":"to","type":"address"},
{"name":"value","type":"uint256"},{"name":"validAfter","type":"uint256"},
{"name":"validBefore","type":"uint256"},{"name":"nonce","type":"bytes32"}]}`

// TypedData returns what [Offer.Digest] hashes, as eth_signTypedData_v4 takes it.
func (o *Offer) TypedData(a *Authorization) ([]byte, error) {
	return json.Marshal(members{"types": json.RawMessage(types), "primaryType": "TransferWithAuthorization", "message": a,
		"domain": members{"name": o.tokenName, "version": o.tokenVersion, "chainId": o.Asset.Chain, "verifyingContract": o.Asset.Token}})
}

// Answer returns the JSON of a payment that takes up one of the demand's offers.
func (d *Demand) Answer(o *Offer, a *Authorization, signature evm.Data) ([]byte, error) {
	out := members{"x402Version": d.Version, "payload": members{"authorization": a, "signature": signature}}
	if d.Version == 1 {
		out["scheme"], out["network"] = o.raw.Get("scheme"), o.raw.Get("network")
		return json.Marshal(out)
	}
	out["accepted"] = o.raw
	if resource := d.raw.Get("resource"); resource != nil {
		out["resource"] = resource
	}
	var extensions map[string]any
	if d.raw.Need(members{"extensions": &extensions}) == nil {
		// A seller with this extension answers a resend with its stored reply. It
		// refuses one id for two payloads, so the id is the nonce.
		identifier, _ := extensions["payment-identifier"].(map[string]any)
		if info, ok := identifier["info"].(map[string]any); ok {
			info["id"] = hex.EncodeToString(a.Nonce[:])
		}
		out["extensions"] = extensions
	}
	return json.Marshal(out)
}
