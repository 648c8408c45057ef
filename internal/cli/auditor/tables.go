package auditor

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/counterfoil/counterfoil/internal/audit/tables"
	"github.com/counterfoil/counterfoil/internal/cli/outfile"
)

func startTables(r *run) error {
	if !r.IsSet("tables") {
		return nil
	}
	dir, removeIfEmpty, err := newFolder(r, "tables")
	if err != nil {
		return err
	}
	var files []*outfile.File
	var all *tables.Tables
	r.onEnd(func(res *result) error { return needsExport("tables", res) })
	r.onClose(func(res *result) error {
		defer removeIfEmpty()
		for _, file := range files {
			defer file.Discard()
		}
		if all == nil {
			return nil
		}
		if !r.mayWrite("tables", res) {
			_ = all.Close() // the files are discarded
			return nil
		}
		rows, err := all.Finish(r.Context.Context)
		var lines []string
		for i, name := range tables.Names {
			err = files[i].Commit(err)
			lines = append(lines, fmt.Sprintf("%s: %s", filepath.Join(dir, name), count(rows[name], "row")))
		}
		res.add("tables", map[string]any{"folder": dir, "rows": rows}, "Tables", lines...)
		return err
	})
	writers := map[string]io.Writer{}
	for _, name := range tables.Names {
		file, err := newOutputAt(r, "tables", filepath.Join(dir, name))
		if err != nil {
			return err
		}
		files, writers[name] = append(files, file), file
	}
	all = tables.Start(r.audit, r.filter, writers)
	return nil
}

// needsExport refuses a flag that makes no sense for a packet.
func needsExport(flag string, res *result) error {
	if res.Packet != nil {
		return errors.New("--" + flag + " needs an export, and this is a packet about one action")
	}
	return nil
}
