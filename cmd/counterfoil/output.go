package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/outfile"
)

// writeOutput replaces the file at path with all that write writes, or leaves it
// as it was.
func writeOutput(c *cli.Context, path string, write func(io.Writer) error) error {
	out, err := openOutput(c, path, outfile.New)
	if err != nil {
		return err
	}
	return out.Commit(write(out))
}

func openOutput(c *cli.Context, path string, open func(string) (*outfile.File, error)) (*outfile.File, error) {
	if insideLog(c, path) {
		return nil, fmt.Errorf("cannot write %s: it is inside the log's folder; choose another place", path)
	}
	return open(path)
}

// insideLog reports whether a write to path could replace a file of the log.
func insideLog(c *cli.Context, path string) bool {
	dir, _ := logDir(c)
	folder, err := os.Stat(dir)
	if err != nil {
		return false
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, _ = filepath.Abs(path)
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}
