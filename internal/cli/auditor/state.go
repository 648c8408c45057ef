package auditor

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/cli/version"
	"github.com/counterfoil/counterfoil/internal/format/wire"
)

func (r *run) resume() error {
	if err := shell.NotEmpty(r.Context, "resume"); err != nil || !r.IsSet("resume") {
		return err
	}
	file, err := os.Open(r.String("resume"))
	if err != nil {
		return fmt.Errorf("--resume: %w", err)
	}
	defer func() { _ = file.Close() }()
	if err := r.audit.Resume(file, version.String()); err != nil {
		return fmt.Errorf("--resume %s: %w; verify a whole export with --save to make a new one", r.String("resume"), err)
	}
	return nil
}

func startState(r *run) error {
	if err := r.resume(); err != nil {
		return err
	}
	if before := r.audit.Resumed(); before > 0 {
		r.onEnd(func(res *result) error {
			res.add("resumed", map[string]int64{"receipts": before}, "Resumed",
				fmt.Sprintf("%s from %s, and %d new", count(before, "receipt"), r.String("resume"), res.Receipts-before))
			return nil
		})
	}
	if !r.IsSet("save") {
		return nil
	}
	out, err := newOutput(r, "save")
	if err != nil {
		return err
	}
	r.onEnd(func(res *result) error { return needsExport("save", res) })
	r.onClose(func(res *result) error {
		if !res.sound {
			_, _ = fmt.Fprintln(r.App.ErrWriter, "--save wrote nothing: it needs an export whose receipts pass")
			return nil
		}
		res.add("saved", map[string]any{"file": r.String("save"), "receipts": res.Receipts}, "Saved",
			fmt.Sprintf("the state after %s, in %s", count(res.Receipts, "receipt"), r.String("save")))
		return out.Commit(r.audit.Save(out, version.String()))
	})
	return nil
}

// shortFile is the size up to which a checkpoint's file is passed on unread.
const shortFile = 1 << 20

// ReadCheckpoint returns the checkpoint in a file, in a form that [verify.Options] takes.
// Of a long export it keeps only the checkpoint.
func ReadCheckpoint(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	head, err := io.ReadAll(io.LimitReader(file, shortFile))
	if err != nil || len(head) < shortFile {
		return head, err
	}
	_, signed, err := wire.ReadCheckpoint(io.MultiReader(bytes.NewReader(head), file))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return signed, nil
}
