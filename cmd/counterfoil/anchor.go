package main

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	exitDiverged = 1
	exitNotFinal = 81 // as for a claim that is PENDING
)

func anchorCommand() *cli.Command {
	return &cli.Command{
		Name:      "anchor",
		Usage:     "get a cosignature, time stamp or transaction for the log",
		UsageText: "counterfoil anchor [--witness URL...] [--tsa URL...]\n  [--evm URL --evm-key FILE]",
		Description: `Sends the log's name, size and root to each target, and appends its answer
as a receipt. Nothing about any action is sent, and no claim waits meanwhile.
A transaction is followed until it is final; if this command is stopped, the
next one follows the same transaction and pays for no other.

Exit codes:
  0   every target gave an anchor
  1   a witness has seen another history than the log's
  2   a target failed; the others' anchors are kept
  81  a transaction is not final yet; run this again later

Examples:
  counterfoil anchor --witness https://witness.example --witness-key w.pub
  counterfoil anchor --tsa https://tsa.example --tsa-root root.pem
  counterfoil anchor --evm https://node.example --evm-key account.key`,
		Flags: append(targetFlags(),
			&cli.DurationFlag{Name: "wait", Value: time.Hour, Usage: "`TIME` to await finality"},
			&cli.BoolFlag{Name: "json", Usage: "print a line of JSON for each target"}),
		Action:      taking(anchorAction),
		Subcommands: []*cli.Command{anchorCheckCommand()},
	}
}

// targetFlags say where anchor and serve send checkpoints.
func targetFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "witness", KeepSpace: true, EnvVars: []string{"COUNTERFOIL_WITNESS"}, Usage: "a C2SP witness's `URL`"},
		&cli.StringFlag{Name: "witness-key", Usage: "the witness's `KEY`, or a file of several"},
		&cli.StringSliceFlag{Name: "tsa", KeepSpace: true, EnvVars: []string{"COUNTERFOIL_TSA"}, Usage: "an RFC 3161 `URL`"},
		&cli.StringFlag{Name: "tsa-root", Usage: "a `FILE` with the authorities' roots"},
		evmFlag(),
		&cli.StringFlag{Name: "evm-key", Usage: "a `FILE` with the account's key, in hex"},
		&cli.StringFlag{Name: "evm-max-fee", Value: anchor.DefaultMaxFee, Usage: "the fee cap, in `COINS`"},
	}
}

func evmFlag() cli.Flag {
	return &cli.StringFlag{Name: "evm", EnvVars: []string{"COUNTERFOIL_EVM"}, Usage: "an EVM node's `URL`"}
}

// anchorTargets reads targetFlags. It contacts nothing.
func anchorTargets(c *cli.Context) (targets []anchor.Target, err error) {
	for _, pair := range [][2]string{{"witness-key", "witness"}, {"tsa-root", "tsa"}, {"evm-key", "evm"}, {"evm-max-fee", "evm"}, {"evm", "evm-key"}} {
		if isGiven(c, pair[0]) && !isGiven(c, pair[1]) {
			return nil, shell.Usage(c, "--%s needs --%s", pair[0], pair[1])
		}
	}
	// given returns a flag's values, or none if it is not given.
	given := func(flag string) []string {
		if !isGiven(c, flag) {
			return nil
		} else if values := c.StringSlice(flag); values != nil {
			return values
		}
		return []string{c.String(flag)}
	}
	keys, err := attest.LoadWitnesses(given("witness-key"))
	if err != nil {
		return nil, fmt.Errorf("--witness-key: %w", err)
	}
	roots, err := attest.LoadRoots(given("tsa-root"))
	if err != nil {
		return nil, fmt.Errorf("--tsa-root: %w", err)
	}
	seen := map[string]bool{}
	add := func(flag string, t anchor.Target, failure error) {
		if failure != nil {
			err = cmp.Or(err, fmt.Errorf("--%s: %w", flag, failure))
		} else if name := targetName(t); !seen[name] {
			seen[name], targets = true, append(targets, t)
		}
	}
	for _, url := range given("witness") {
		t, err := anchor.NewWitness(url, keys)
		add("witness", t, err)
	}
	for _, url := range given("tsa") {
		t, err := anchor.NewAuthority(url, roots)
		add("tsa", t, err)
	}
	if isGiven(c, "evm") {
		t, err := evmTarget(c)
		add("evm", t, err)
	}
	return targets, err
}

func evmTarget(c *cli.Context) (anchor.Target, error) {
	maxFee, err := anchor.ParseFee(c.String("evm-max-fee"))
	if err != nil {
		return nil, fmt.Errorf("the fee cap: %w", err)
	}
	key, err := text.ReadFile(c.String("evm-key"), 1<<10)
	if err != nil { // err quotes the path, which may be the key itself, given by mistake
		return nil, errors.New("--evm-key must name a readable file that holds only the account's private key")
	}
	return anchor.NewEVM(c.String("evm"), key, maxFee)
}

func targetName(t anchor.Target) string { return t.Type() + " " + t.Name() }

// anchored is what came of one target.
type anchored struct {
	Type    string `json:"type"`
	Target  string `json:"target"`
	Status  string `json:"status"` // anchored, not_final, diverged or failed
	Seq     int64  `json:"seq,omitzero"`
	Reach   int64  `json:"reach,omitzero"`
	TxHash  string `json:"anchor_tx_hash,omitzero"`
	ChainID int64  `json:"chain_id,omitzero"`
	Block   int64  `json:"block,omitzero"`
	Error   string `json:"error,omitzero"`
}

func anchorAction(c *cli.Context) error {
	targets, err := anchorTargets(c)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		return shell.Usage(c, "name a target with --witness, --tsa or --evm")
	}
	if err := withLog(c, func(*chain.Log) error { return nil }); err != nil {
		return err
	}
	var opening sync.Mutex
	access := func(fn func(*chain.Log) error) error {
		opening.Lock()
		defer opening.Unlock()
		return withLog(c, fn)
	}
	results := make(chan anchored)
	for _, t := range targets {
		go func() { results <- sendAnchor(c, access, t) }()
	}
	seen := map[string]bool{}
	for range targets {
		a := <-results
		seen[a.Status], err = true, cmp.Or(err, printAnchored(c, a))
	}
	switch {
	case seen["diverged"]:
		return shell.Exit(exitDiverged, err)
	case seen["failed"] || err != nil:
		return shell.Exit(shell.CouldNot, err)
	case seen["not_final"]:
		return shell.Exit(exitNotFinal, errors.New("run this again later; it will follow the same transaction"))
	}
	return nil
}

func sendAnchor(c *cli.Context, access anchor.Access, t anchor.Target) anchored {
	var said string
	r, err := anchor.Await(c.Context, access, t, c.Duration("wait"), func(news error) {
		if news.Error() != said {
			said = news.Error()
			tell(c, "%s: %s; waiting", targetName(t), said)
		}
	})
	a := anchored{Type: t.Type(), Target: t.Name(), Status: "failed"}
	switch {
	case err == nil:
		checkpoint, _ := wire.ParseCheckpoint([]byte(r.Anchor.Checkpoint)) // it has passed the rules
		return anchored{t.Type(), t.Name(), "anchored", r.Seq, checkpoint.Size, r.Anchor.TxHash, r.Anchor.ChainID, r.Anchor.Block, ""}
	case errors.Is(err, anchor.ErrNotFinal):
		a.Status = "not_final"
	case errors.Is(err, anchor.ErrDiverged):
		a.Status = "diverged"
	}
	a.Error = err.Error()
	return a
}

func printAnchored(c *cli.Context, a anchored) error {
	if a.Error != "" {
		tell(c, "%s %s: %s", a.Type, a.Target, a.Error)
	}
	switch {
	case c.Bool("json"):
		return shell.JSON(c.App.Writer, a)
	case a.Error != "":
		return nil
	}
	line := fmt.Sprintf("%s %s: receipts 0 to %d are anchored, in receipt %d", a.Type, a.Target, a.Reach-1, a.Seq)
	if a.TxHash != "" {
		line += fmt.Sprintf(", by transaction %s in block %d of chain %d", a.TxHash, a.Block, a.ChainID)
	}
	_, err := fmt.Fprintln(c.App.Writer, text.Safe(line))
	return err
}
