package money

import "strings"

// A token is an asset on a blockchain whose name and unit are known.
type token struct {
	symbol, network string
	places          int
	test            bool   // it has no value
	code            string // its CAIP-19 id, as its issuer spells it
}

// tokens are known by their contracts, since anyone can give a token any symbol.
var tokens = byFoldedCode([]token{
	{"USDC", "Ethereum", 6, false, "eip155:1/erc20:0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"},
	{"USDC", "Optimism", 6, false, "eip155:10/erc20:0x0b2C639c533813f4Aa9D7837CAf62653d097Ff85"},
	{"USDC", "XDC", 6, false, "eip155:50/erc20:0xfA2958CB79b0491CC627c1557F441eF849Ca8eb1"},
	{"USDC", "Polygon", 6, false, "eip155:137/erc20:0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359"},
	{"USDC", "Monad", 6, false, "eip155:143/erc20:0x754704Bc059F8C67012fEd69BC8A327a5aafb603"},
	{"USDC", "Sei", 6, false, "eip155:1329/erc20:0xe15fC38F6D8c56aF07bbCBe3BAf5708A2Bf42392"},
	{"USDC", "Base", 6, false, "eip155:8453/erc20:0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"},
	{"USDC", "Arbitrum", 6, false, "eip155:42161/erc20:0xaf88d065e77c8cC2239327C5EDb3A432268e5831"},
	{"USDC", "Celo", 6, false, "eip155:42220/erc20:0xcebA9300f2b948710d2653dD7B07f33A8B32118C"},
	{"USDC", "Avalanche", 6, false, "eip155:43114/erc20:0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E"},
	{"USDC", "Solana", 6, false, solana + "/token:EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"},
	{"USDC", "Base Sepolia", 6, true, "eip155:84532/erc20:0x036CbD53842c5426634e7929541eC2318f3dCF7e"},
	{"USDC", "Arbitrum Sepolia", 6, true, "eip155:421614/erc20:0x75faf114eafb1BDbe2F0316DF893fd58CE46AA4d"},
	{"USDC", "OP Sepolia", 6, true, "eip155:11155420/erc20:0x5fd84259d66Cd46123540766Be93DFE6D43130D7"},
	{"EURC", "Ethereum", 6, false, "eip155:1/erc20:0x1aBaEA1f7C830bD89Acc67eC4af516284b1bC33c"},
	{"EURC", "Base", 6, false, "eip155:8453/erc20:0x60a3E35Cc302bFA44Cb288Bc5a4F316Fdb1adb42"},
	{"EURC", "Avalanche", 6, false, "eip155:43114/erc20:0xC891EB4cbdEFf6e073e859e987815Ed1505c2ACD"},
	{"EURC", "Solana", 6, false, solana + "/token:HzwqbKZw8HxMN6bF2yFZNrht3c2iXXzpKcFu7uBEDKtr"},
	{"USDT", "Ethereum", 6, false, "eip155:1/erc20:0xdAC17F958D2ee523a2206206994597C13D831ec7"},
	{"USDT", "Polygon", 6, false, "eip155:137/erc20:0xc2132D05D31c914a87C6611C10748AEb04B58e8F"},
	{"USDT", "Arbitrum", 6, false, "eip155:42161/erc20:0xFd086bC7CD5C481DCC9C85ebE478A1C0b69FCbb9"},
	{"USDT", "Avalanche", 6, false, "eip155:43114/erc20:0x9702230A8Ea53601f5cD2dc00fDBc13d4dF4A8c7"},
	{"USDT", "Solana", 6, false, solana + "/token:Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB"},
	{"DAI", "Ethereum", 18, false, "eip155:1/erc20:0x6B175474E89094C44Da98b954EedeAC495271d0F"},
	{"ETH", "Ethereum", 18, false, "eip155:1/slip44:60"},
	{"ETH", "Base", 18, false, "eip155:8453/slip44:60"},
	{"SOL", "Solana", 9, false, solana + "/slip44:501"},
})

const solana = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"

func byFoldedCode(list []token) map[string]token {
	byCode := map[string]token{}
	for _, t := range list {
		byCode[strings.ToLower(t.code)] = t
	}
	return byCode
}

func tokenOf(code string) (t token, known bool) {
	if strings.Contains(code, "/") {
		t, known = tokens[strings.ToLower(code)]
	}
	return t, known
}

func (t token) unit() string {
	if t.test {
		return t.symbol + " (test)"
	}
	return t.symbol
}

// Canonical returns the one spelling of a currency under which it is added up. The letter
// case of an EVM address is only a checksum, so two spellings of one are the same token.
func Canonical(code string) string {
	if t, known := tokenOf(code); known {
		return t.code
	}
	if strings.HasPrefix(code, "eip155:") {
		return strings.ToLower(code)
	}
	return code
}

// Name returns a currency as a heading: "USD", or "USDC on Base".
func Name(code string) string {
	if t, known := tokenOf(code); known {
		return t.symbol + " on " + t.network
	}
	return code
}

// Party returns the form in which payees and payers are compared: a hex address has no letter case.
func Party(name string) string {
	if strings.HasPrefix(name, "0x") || strings.HasPrefix(name, "0X") {
		return strings.ToLower(name)
	}
	return name
}
