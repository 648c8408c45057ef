package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

func markCommand() *cli.Command {
	return &cli.Command{
		Name:      "mark",
		Usage:     "record that an order arrived, or that its funds cleared",
		UsageText: "counterfoil mark delivered|cleared REF [FLAGS]",
		Description: `Paid, delivered and cleared are three facts, and may come in any
order. Recording one twice alike is harmless.

Example:
  counterfoil mark delivered "$ref" --order-id 1042 --delivery-id 1Z999
  counterfoil list --undelivered`,
		Subcommands: []*cli.Command{
			followUpCommand("cleared", receipt.KindClearing, "the funds have cleared", "--provider-id po_1Nx --fee 152",
				&cli.StringFlag{Name: "provider-id", Usage: "the provider's `ID` for the transfer"},
				&cli.StringFlag{Name: "amount", Usage: "the `N` minor units that cleared"},
				&cli.StringFlag{Name: "currency", Usage: "their currency `CODE`"},
				&cli.StringFlag{Name: "fee", Usage: "the fee of `N` minor units"}),
			followUpCommand("delivered", receipt.KindDelivery, "what was paid for has arrived", "--order-id 1042 --delivery-id 1Z999"),
		},
	}
}

func followUpCommand(name string, kind receipt.Kind, usage, example string, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, UsageText: "counterfoil mark " + name + " REF [FLAGS]",
		Description: "Example:\n  counterfoil mark " + name + ` "$ref" ` + example,
		Flags: append(flags,
			&cli.StringFlag{Name: "order-id", Usage: "the seller's `ID` for the order"},
			&cli.StringFlag{Name: "delivery-id", Usage: "the `ID` of the shipment or download"},
			&cli.StringFlag{Name: "reason", Usage: "how you know, in free `TEXT`"}),
		Action: func(c *cli.Context) error { return followUpAction(c, kind) },
	}
}

func followUpAction(c *cli.Context, kind receipt.Kind) error {
	var check syntax.Checker
	check.Text("--reason", c.String("reason"))
	err := cmp.Or(operands(c, "REF"), notEmpty(c, "order-id", "delivery-id", "provider-id", "amount", "currency", "fee"), check.Err)
	if err != nil {
		return err
	}
	draft := receipt.Receipt{Kind: kind, Actor: person(c), OrderID: c.String("order-id"), DeliveryID: c.String("delivery-id"),
		ProviderID: c.String("provider-id"), ReasonDigest: canon.SumText(c.String("reason")),
		Confirmed: receipt.Confirmed{Amount: c.String("amount"), Currency: syntax.Currency(c.String("currency")), Fee: c.String("fee")}}
	return withLog(c, func(log *chain.Log) error {
		action, err := findAction(c, log)
		if err != nil {
			return err
		}
		draft.Ref = action.Ref
		signed, err := log.Append(c.Context, draft, []byte(c.String("reason")))
		switch {
		case err != nil:
		case signed.Kind == "":
			tell(c, "this %s was recorded already", kind)
		case action.State != receipt.Succeeded:
			tell(c, "the %s is recorded, but the action is still %s; see 'counterfoil show %s'", kind, action.State, action.Ref)
		}
		return err
	})
}
