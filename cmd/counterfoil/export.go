package main

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/outfile"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write out every receipt, for verify",
		UsageText: "counterfoil export [--since CHECKPOINT] [--output FILE]",
		Description: `Writes the log as JSON Lines, ending with a signed checkpoint. It holds the
digests of arguments, results and reasons, but not their text.
With --since it writes only what is new, for 'counterfoil verify --resume'.

Examples:
  counterfoil export --output log.jsonl.gz
  counterfoil export --since may.jsonl.gz --output june.jsonl.gz
  counterfoil export | counterfoil verify - --key log.pub`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "since", Usage: "leave out what the checkpoint or export in `FILE` covers"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write `FILE`, whole or not at all; gzip if it ends in .gz"},
		},
		Action: exportAction,
	}
}

func exportAction(c *cli.Context) error {
	if err := cmp.Or(operands(c), notEmpty(c, "output"), notEmpty(c, "since")); err != nil {
		return err
	}
	export := func(log *chain.Log, w io.Writer) error { return log.Export(c.Context, w) }
	path := c.String("output")
	if c.IsSet("since") {
		checkpoint, err := readSince(c.String("since"), path)
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		export = func(log *chain.Log, w io.Writer) error { return log.ExportSince(c.Context, w, checkpoint) }
	}
	if path == "" || path == "-" {
		return report(c, export)
	}
	return writeOutput(c, path, outfile.New, func(w io.Writer) error {
		return withLog(c, func(log *chain.Log) error {
			if !strings.EqualFold(filepath.Ext(path), ".gz") {
				return export(log, w)
			}
			zipped := gzip.NewWriter(w)
			return cmp.Or(export(log, zipped), zipped.Close())
		})
	})
}

// readSince refuses the output's own file: the new part would replace the receipts before it.
func readSince(path, output string) ([]byte, error) {
	since, err := os.Stat(path)
	if out, outErr := os.Stat(output); err == nil && outErr == nil && os.SameFile(since, out) {
		return nil, fmt.Errorf("--output would overwrite %s; name another file", path)
	}
	return auditor.ReadCheckpoint(path)
}
