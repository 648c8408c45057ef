package auditor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/counterfoil/counterfoil/internal/cli/outfile"
)

// newOutput opens the file that a flag names, unless that would destroy an input.
func newOutput(r *run, flag string) (*outfile.File, error) {
	path := r.String(flag)
	if path == "" || path == "-" {
		return nil, fmt.Errorf("--%s needs the name of a file", flag)
	}
	return newOutputAt(r, flag, path)
}

func newOutputAt(r *run, flag, path string) (*outfile.File, error) {
	absolute, _ := filepath.Abs(path)
	if other := r.outputs[absolute]; other != "" {
		return nil, fmt.Errorf("--%s and --%s name the same file", other, flag)
	}
	r.outputs[absolute] = flag
	info, _ := os.Stat(path)
	same := func(input string) bool {
		other, err := os.Stat(input)
		if input == "-" {
			other, err = os.Stdin.Stat()
		}
		return err == nil && info != nil && os.SameFile(info, other)
	}
	inputs := r.Args().Slice()
	for _, name := range []string{"against", "key", "checkpoint", "witness", "tsa-root", "cosigner"} {
		inputs = append(inputs, r.StringSlice(name)...)
	}
	if flag != "save" { // which may replace the state that it went on from
		inputs = append(inputs, r.String("resume"))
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

// newFolder makes the folder that a flag names. If the run leaves it empty, and it
// was not there before, it is removed.
func newFolder(r *run, flag string) (dir string, remove func(), err error) {
	if dir = r.String(flag); dir == "" || dir == "-" {
		return "", nil, fmt.Errorf("--%s needs the name of a folder", flag)
	}
	_, absent := os.Stat(dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return dir, func() {
		if absent != nil {
			_ = os.Remove(dir) // fails unless it is empty
		}
	}, nil
}

// mayWrite reports whether the log's figures are evidence, and says so if they are not.
func (r *run) mayWrite(flag string, res *result) bool {
	if res.sound && len(r.opts.Keys) > 0 {
		return true
	}
	_, _ = fmt.Fprintf(r.App.ErrWriter, "--%s wrote nothing: it needs a log that is valid under your key\n", flag)
	return false
}
