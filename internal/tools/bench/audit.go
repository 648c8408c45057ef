package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

// auditRow times counterfoil-verify on the long log: whole, with tables, and resumed for
// its last tenth. Nearly every payment there looks like another, which is the most
// exceptions that a log can have to list.
func (r *run) auditRow(ctx context.Context) error {
	dir, _, err := r.longLog(ctx, r.small)
	if err != nil {
		return err
	}
	program, err := r.build(ctx, product, "cmd/counterfoil-verify")
	if err != nil {
		return err
	}
	return r.scratch(func(base string) error {
		whole := export{path: base + ".whole"}
		err := withLog(ctx, dir, func(log *chain.Log, size int64) error {
			return errors.Join(whole.write(ctx, log, size), split(ctx, log, dir, size/10*9, base+".earlier", base+".new"))
		})
		if err != nil {
			return err
		}
		return r.compareAudits(ctx, program, base, whole)
	})
}

func (r *run) compareAudits(ctx context.Context, program, base string, whole export) (err error) {
	var most peak
	timed := func(args ...string) float64 {
		start := time.Now()
		p, failure := watch(exec.CommandContext(ctx, program, append(args, "--key", whole.key.String())...))
		most.resident, err = max(most.resident, p.resident), errors.Join(err, failure)
		return time.Since(start).Seconds()
	}
	timed(base+".earlier", "--save", base+".state")
	start := time.Now()
	err = errors.Join(err, whole.verify(ctx))
	bare := time.Since(start).Seconds()
	plain := timed(whole.path)
	resumed := timed(base+".new", "--resume", base+".state")
	tables := timed(whole.path, "--tables", base+".tables")
	saving := timed(whole.path, "--save", base+".next")
	resumedSaving := timed(base+".new", "--resume", base+".state", "--save", base+".next")
	if err != nil {
		return err
	}
	r.compare(fmt.Sprintf("Resuming for the last tenth of %d receipts", whole.receipts), "the whole run", "%.1f s", resumed, plain, atMost(0.2))
	r.compare("The same, and saving the state again", "the whole run, and saving", "%.1f s", resumedSaving, saving, atMost(0.2))
	r.compare("Verifying, with exceptions and tables", "the verdict alone", "%.1f s", tables, bare, atMost(1.5))
	if most.resident > 0 { // it needs Linux's /proc
		r.compare("The verifier's memory, in the largest of those runs", "64 MiB and 100 bytes an action",
			"%.0f MiB", most.resident, verifierLimit(whole.receipts), atMost(1))
	}
	return nil
}

// split writes the export that the log in dir would have given at an earlier size, and
// the part that follows it.
func split(ctx context.Context, log *chain.Log, dir string, size int64, earlier, later string) error {
	key, err := keys.Load(filepath.Join(dir, "key.pem"), nil)
	if err != nil {
		return err
	}
	signer, err := sig.NewSigner(key)
	if err != nil {
		return err
	}
	var signed []byte
	err = writeFile(earlier, func(w *bufio.Writer) error {
		c, tree := wire.Checkpoint{Size: size}, (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
		err := (*engine.Log)(log).Entries(ctx, 0, size, func(e *wire.Entry) error {
			c.Name = cmp.Or(c.Name, e.Receipt.Name)
			_, err := w.Write(append(e.Line(), '\n'))
			return errors.Join(err, tree.Append(e.Hash[:], nil))
		})
		root, rootErr := tree.GetRootHash(nil)
		if copy(c.Root[:], root); err != nil || rootErr != nil {
			return errors.Join(err, rootErr)
		}
		if signed, err = c.Sign(signer); err == nil {
			_, err = w.Write(wire.CheckpointLine(signed))
		}
		return err
	})
	if err != nil {
		return err
	}
	return writeFile(later, func(w *bufio.Writer) error { return log.ExportSince(ctx, w, signed) })
}

func writeFile(path string, write func(*bufio.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	return errors.Join(write(w), w.Flush(), f.Sync(), f.Close())
}
