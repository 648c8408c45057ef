// Dist builds the files of a release. Run it as make dist, which docs/install.md describes.
//
// The bytes depend on the source and on the versions of Go and flit_core, and not
// on the folder, the time, the user or git.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/cli/version"
)

var targets = []string{
	"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64", "python", "npm",
}

const checksums = "SHA256SUMS"

func main() {
	out := flag.String("out", "dist", "the folder to fill")
	flag.Parse()
	if err := release(*out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// release builds the chosen targets, or all. It touches out only once all are built.
func release(out string, chosen []string) error {
	for _, target := range chosen {
		if !slices.Contains(targets, target) {
			return fmt.Errorf("unknown target %q; choose from %s", target, strings.Join(targets, " "))
		}
	}
	var built []file
	for _, target := range targets {
		if len(chosen) > 0 && !slices.Contains(chosen, target) {
			continue
		}
		fmt.Fprintln(os.Stderr, "building", target)
		files, err := build(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		built = append(built, files...)
	}
	return publish(out, built)
}

func one(f file, err error) ([]file, error) { return []file{f}, err }

func build(target string) ([]file, error) {
	stage, err := os.MkdirTemp("", "counterfoil-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(stage) }()
	switch target {
	case "python":
		return one(wheel(stage))
	case "npm":
		return one(npmPackage(stage))
	}
	return programs(stage, target)
}

// publish writes the files and their checksums, in place of an earlier run's.
func publish(out string, built []file) error {
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	earlier, _ := os.ReadFile(filepath.Join(out, checksums))
	for line := range strings.Lines(string(earlier)) {
		if _, name, ok := strings.Cut(strings.TrimSpace(line), "  "); ok && strings.HasPrefix(name, "counterfoil-") {
			if err := os.Remove(filepath.Join(out, filepath.Base(name))); err != nil && !os.IsNotExist(err) {
				return err
			}
		}
	}
	var sums []byte
	for _, f := range built {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(f.data), f.name)
	}
	for _, f := range append(built, file{name: checksums, data: sums}) {
		if err := os.WriteFile(filepath.Join(out, f.name), f.data, 0o666); err != nil {
			return err
		}
	}
	_, err := os.Stdout.Write(sums)
	return err
}

// named gives a file of the release its name.
func named(suffix string) string { return "counterfoil-" + version.Number + suffix }

// run returns a command's stdout. What it says is shown only if it fails.
func run(dir string, env []string, words ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", strings.Join(words, " "), err, out, &stderr)
	}
	return out, nil
}
