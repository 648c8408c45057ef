package auditor

import (
	"fmt"
	"os"
	"slices"

	"github.com/counterfoil/counterfoil/internal/cli/outfile"
)

// newOutput opens the file that a flag names, unless that would destroy an input.
func newOutput(r *run, flag string) (*outfile.File, error) {
	path := r.String(flag)
	if path == "" || path == "-" {
		return nil, fmt.Errorf("--%s needs the name of a file", flag)
	}
	info, _ := os.Stat(path)
	same := func(input string) bool {
		other, err := os.Stat(input)
		if input == "-" {
			other, err = os.Stdin.Stat()
		}
		return err == nil && info != nil && os.SameFile(info, other)
	}
	inputs := append(r.Args().Slice(), r.String("against"))
	for _, name := range []string{"key", "checkpoint", "witness", "tsa-root", "cosigner"} {
		inputs = append(inputs, r.StringSlice(name)...)
	}
	if slices.ContainsFunc(inputs, same) {
		return nil, fmt.Errorf("--%s would overwrite %s, which is an input", flag, path)
	}
	out, err := outfile.New(path)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return out, nil
}
