package money_test

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/money"
)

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
		{"152", "", "152 units"},
		{"", "USD", ""},
	} {
		if got := money.Format(c[0], c[1]); got != c[2] {
			t.Errorf("Format(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
