package x402

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/provider/evm"
)

// networks are the chains that version 1 knows by name.
var networks = map[string]int64{
	"abstract": 2741, "abstract-testnet": 11124, "avalanche": 43114, "avalanche-fuji": 43113, "base": 8453,
	"base-sepolia": 84532, "celo": 42220, "educhain": 41923, "ethereum": 1, "flare": 14, "iotex": 4689,
	"megaeth": 4326, "monad": 143, "peaq": 3338, "polygon": 137, "polygon-amoy": 80002, "sei": 1329,
	"sei-testnet": 1328, "sepolia": 11155111, "skale-base-sepolia": 324705682, "stable": 988,
	"stable-testnet": 2201, "story": 1514,
}

// An Asset is a token on a chain.
type Asset struct {
	Chain int64
	Token evm.Address
}

// String returns the CAIP-19 name.
func (a Asset) String() string { return fmt.Sprintf("eip155:%d/erc20:%s", a.Chain, a.Token) }

// ParseAsset reads a CAIP-19 name.
func ParseAsset(currency string) (a Asset, err error) {
	network, token, _ := strings.Cut(currency, "/erc20:")
	a.Chain, err = parseNetwork(network)
	if err != nil || !strings.HasPrefix(network, "eip155:") || a.Token.UnmarshalText([]byte(token)) != nil {
		return Asset{}, fmt.Errorf("an x402 payment's currency is eip155:CHAIN/erc20:TOKEN, not %.80q", currency)
	}
	return a, nil
}

func parseNetwork(name string) (int64, error) {
	if id, known := networks[name]; known {
		return id, nil
	}
	digits, ok := strings.CutPrefix(name, "eip155:")
	id, err := strconv.ParseUint(digits, 10, 53)
	if !ok || err != nil || id == 0 {
		return 0, fmt.Errorf("its network, %.40q, is not a known EVM chain", name)
	}
	return int64(id), nil
}
