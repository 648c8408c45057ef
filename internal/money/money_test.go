package money_test

import (
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/money"
)

const usdc = "eip155:8453/erc20:0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"

func TestSumsHoldATokenOnce(t *testing.T) {
	sums := money.Sums{}
	for _, c := range [][2]string{{"50000000", usdc}, {"6100000", strings.ToLower(usdc)}, {"5", "USD"}, {"-5", "USD"}, {"1", "eip155:9/erc20:0xAb"}, {"2", "eip155:9/erc20:0xab"}} {
		sums.Add(c[0], c[1])
	}
	if got := sums.String(); got != "56.10 USDC + 3 units of eip155:9/erc20:0xab" {
		t.Error(got)
	}
	sums.Add("1000000", "eip155:137/erc20:0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359")
	if got := sums.String(); !strings.HasPrefix(got, "1.00 USDC on Polygon + 56.10 USDC on Base") {
		t.Error(got)
	}
}

func TestFormat(t *testing.T) {
	for _, c := range [][3]string{
		{"4200", "USD", "$42.00"},
		{"5", "usd", "$0.05"},
		{"0", "EUR", "€0.00"},
		{"123456789", "GBP", "£1,234,567.89"},
		{"500", "JPY", "¥500"},
		{"125000", "CHF", "1,250.00 CHF"},
		{"1500", "KWD", "1.500 KWD"},
		{"1500", "IQD", "1.500 IQD"},
		{"100000", "IDR", "1,000.00 IDR"},
		{"100000", "KRW", "100,000 KRW"},
		{"100", "XOF", "100 XOF"},
		{"100", "XAU", "100 units of XAU"},
		{"18446744073709551616", "USD", "$184,467,440,737,095,516.16"},
		{"1000000", "eip155:8453/erc20:0xAb", "1000000 units of eip155:8453/erc20:0xAb"},
		{"1000000", "ETH", "1000000 units of ETH"},
		{"56100000", usdc, "56.10 USDC"},
		{"1000000001", strings.ToLower(usdc), "1,000.000001 USDC"},
		{"1000", "eip155:84532/erc20:0x036CbD53842c5426634e7929541eC2318f3dCF7e", "0.001 USDC (test)"},
		{"1500000000000000000", "eip155:1/slip44:60", "1.50 ETH"},
		{"5", strings.Replace(usdc, "8453", "1", 1), "5 units of " + strings.Replace(usdc, "8453", "1", 1)},
		{"152", "", "152 units"},
		{"", "USD", ""},
	} {
		if got := money.Format(c[0], c[1]); got != c[2] {
			t.Errorf("Format(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
