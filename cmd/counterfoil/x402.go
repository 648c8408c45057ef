package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

func x402Command() *cli.Command {
	return &cli.Command{
		Name:      "x402",
		Usage:     "check and record an x402 payment before it is sent",
		UsageText: "counterfoil x402 CLAIM --header FILE [--demand FILE]",
		Description: `Checks the payment header that an x402 client made against the amount,
asset and payee of the claim, and records it. Send the header only if this
exits 0. An attempt has one payment: to try again, send the same header.
Prints the payment's id, for settle --provider-id.

Example:
  id=$(counterfoil x402 "$claim" --header payment.txt) &&
    curl -H "PAYMENT-SIGNATURE: $(cat payment.txt)" "$url"`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "header", Usage: "a `FILE` with the payment header; - is stdin (required)"},
			&cli.StringFlag{Name: "demand", Usage: "a `FILE` with the body of the 402; version 1 needs it"},
		},
		Action: x402Action,
	}
}

func x402Action(c *cli.Context) error {
	if err := cmp.Or(operands(c, "CLAIM"), need(c, "header")); err != nil {
		return err
	}
	header, err := x402Message(c, "header")
	if err != nil {
		return err
	}
	demand, err := x402Message(c, "demand")
	if err != nil {
		return err
	}
	return report(c, func(log *chain.Log, w io.Writer) error {
		id, err := x402.Dispatch(c.Context, log, c.Args().First(), string(header), demand)
		if err != nil {
			return fmt.Errorf("do not send this payment: %w", err)
		}
		_, err = fmt.Fprintln(w, id)
		return err
	})
}

func x402Message(c *cli.Context, flag string) ([]byte, error) {
	if err := notEmpty(c, flag); err != nil || !c.IsSet(flag) {
		return nil, err
	}
	// If the header itself was given in place of a file name, keep it out of the error:
	// anyone who reads a signed payment can spend it.
	if name := c.String(flag); len(name) > 255 && name[:3] == "eyJ" {
		return nil, shell.Usage(c, "--%s takes a file, or - for stdin", flag)
	}
	data, err := readText(c.String(flag))
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return data, nil
}
