package main

import (
	"cmp"
	"compress/gzip"
	"io"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write out every receipt, for verify",
		UsageText: "counterfoil export [--output FILE]",
		Description: `Writes the log as JSON Lines, ending with a signed checkpoint. It holds the
digests of arguments, results and reasons, but not their text.

Examples:
  counterfoil export --output log.jsonl.gz
  counterfoil export | counterfoil verify - --key log.pub`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write `FILE`, whole or not at all; gzip if it ends in .gz"},
		},
		Action: exportAction,
	}
}

func exportAction(c *cli.Context) error {
	if err := cmp.Or(operands(c), notEmpty(c, "output")); err != nil {
		return err
	}
	export := func(log *chain.Log, w io.Writer) error { return log.Export(c.Context, w) }
	path := c.String("output")
	if path == "" || path == "-" {
		return report(c, export)
	}
	return writeOutput(c, path, func(w io.Writer) error {
		return withLog(c, func(log *chain.Log) error {
			if !strings.EqualFold(filepath.Ext(path), ".gz") {
				return export(log, w)
			}
			zipped := gzip.NewWriter(w)
			return cmp.Or(export(log, zipped), zipped.Close())
		})
	})
}
