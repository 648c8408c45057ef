package auditor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

const maxDraft = 64 << 10

// Cosign returns the cosign command of a program.
func Cosign(program string) *cli.Command {
	return &cli.Command{
		Name:      "cosign",
		Usage:     "put your own signature on the outcome in a packet",
		UsageText: program + " cosign PACKET --key FILE [--log-key KEY] [--role ROLE]",
		Description: `Verifies PACKET, signs its action's last outcome or finding with your key,
and prints a draft to send back to the log's owner. It needs no log. Read
the packet with verify first. An invalid one is not signed, and exits 1.

Example:
  ` + program + ` cosign p.json --key me.pem --log-key log.pub > draft.json`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "your Ed25519 key, a PKCS#8 or OpenSSH `FILE`"},
			&cli.StringSliceFlag{Name: "log-key", KeepSpace: true, Usage: "the log's public `KEY`"},
			&cli.StringFlag{Name: "role", Usage: "`ROLE`: counterparty (default) or reviewer"},
		},
		Action: runCosign,
	}
}

func runCosign(c *cli.Context) error {
	role := cmp.Or(strings.ToLower(strings.TrimSpace(c.String("role"))), "counterparty")
	switch {
	case c.NArg() != 1 || c.String("key") == "":
		return shell.Usage(c, "give one PACKET, and your private key with --key")
	case role != "counterparty" && role != "reviewer":
		return shell.Usage(c, "--role must be counterparty or reviewer, not %.32q", role)
	}
	o, err := readOffer(c)
	if err != nil {
		return err
	}
	key, err := shell.PrivateKey(c, "key")
	if err != nil {
		return err
	}
	draft := receipt.Receipt{Kind: receipt.KindCosignature, Ref: o.outcome.Ref, Outcome: o.hash, Role: role}
	if err := draft.Endorse(o.report.Name, key); err != nil {
		return err
	}
	if slices.Contains(o.logKeys, draft.Endorsement.Key) {
		return errors.New("--key is the log's own key; a second signature must be by another")
	}
	o.tellSigned(c, role)
	return shell.JSON(c.App.Writer, json.RawMessage(canon.Without(&draft, "seq", "prev", "time")))
}

// An offer is what a packet asks a cosigner to sign.
type offer struct {
	report  *verify.Report
	outcome receipt.Receipt
	hash    string
	logKeys []string
}

func readOffer(c *cli.Context) (o offer, err error) {
	opts := verify.Options{Receipt: func(r *receipt.Receipt, hash string) {
		if r.Key != "" {
			o.logKeys = append(o.logKeys, r.Key)
		}
		switch {
		case r.Attempt > 0:
			o.hash = ""
		case r.Status == receipt.Unknown && (o.hash != "" || r.Kind == receipt.KindFinding): // "unknown" does not replace an earlier outcome
		case r.Kind == receipt.KindOutcome, r.Kind == receipt.KindFinding:
			o.outcome, o.hash = *r, hash
		}
	}}
	if opts.Keys, err = shell.PublicKeys(c, "log-key"); err != nil {
		return o, err
	}
	o.report, err = shell.Read(c.Args().First(), func(r io.Reader) (*verify.Report, error) { return verify.Read(c.Context, r, opts) })
	if o.report == nil { // the file could not be opened
		return o, err
	}
	switch verdict := o.report.Verdict; {
	case verdict == verify.Invalid || verdict == verify.Unchecked:
		return o, shell.Exit(exitCodes[verdict], fmt.Errorf("nothing was signed, because the packet does not pass (%s): %w", o.report.Error.Code, err))
	case o.report.Packet == nil:
		return o, errors.New("this is a whole export; ask for a packet, which 'counterfoil prove' makes for one action")
	case o.hash == "":
		return o, errors.New("the action's last attempt has no outcome yet, so there is nothing to cosign")
	}
	return o, nil
}

func (o *offer) tellSigned(c *cli.Context, role string) {
	in := &o.report.Packet.Action.Intent
	what := fmt.Sprintf("%s of %s by %s", in.Type, in.Scope, in.Agent)
	if p := in.Payment; p != nil {
		what += fmt.Sprintf(", %s to %s", money.Format(cmp.Or(o.outcome.Confirmed.Amount, o.report.Packet.Action.Amount()),
			cmp.Or(o.outcome.Confirmed.Currency, p.Currency)), cmp.Or(o.outcome.Confirmed.Payee, p.Payee, "a payee not named"))
	}
	if id := o.outcome.ProviderID; id != "" {
		what += ", provider id " + id
	}
	shell.Tell(c, "signed as %s: %s: %s", role, what, o.outcome.Status)
	if o.report.Trial {
		shell.Tell(c, "warning: this packet is from a trial log, which enforces nothing")
	}
	if !o.report.Valid && o.report.Error.Code == "no_key" {
		shell.Tell(c, "warning: with no --log-key, anyone could have made this packet; it names the key %s", o.report.Key)
	}
}

// ReadDraft reads what cosign printed. The log checks the signature.
func ReadDraft(in io.Reader) (receipt.Receipt, error) {
	var d struct {
		V           int                  `json:"v"`
		Kind        receipt.Kind         `json:"kind"`
		Name        string               `json:"name"`
		Ref         string               `json:"action_ref"`
		Outcome     string               `json:"outcome"`
		Role        string               `json:"role"`
		Endorsement *receipt.Endorsement `json:"endorsement"`
	}
	data, err := io.ReadAll(io.LimitReader(text.NewReader(in), maxDraft))
	if err == nil {
		data, err = canon.Transform(data)
	}
	if err == nil {
		err = canon.Decode(data, &d)
	}
	if err == nil && (d.V != 1 || d.Kind != receipt.KindCosignature) {
		err = fmt.Errorf("it is of version %d and kind %.40q", d.V, d.Kind)
	}
	if err != nil {
		return receipt.Receipt{}, fmt.Errorf("this is not a draft that cosign printed: %w", err)
	}
	return receipt.Receipt{V: d.V, Kind: d.Kind, Name: d.Name, Ref: d.Ref, Outcome: d.Outcome, Role: d.Role, Endorsement: d.Endorsement}, nil
}
