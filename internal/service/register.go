package service

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// registerFolder lies beside the logs and not in them, so that it stays when one is moved or replaced.
const registerFolder = ".served"

// RecordOf returns the file in which a Host notes what it has served from a log's folder,
// or "" if no Host has served the folder above. The file need not exist.
func RecordOf(dir string) string {
	dir, err := filepath.Abs(dir)
	if folder := filepath.Join(filepath.Dir(dir), registerFolder); err == nil && isFolder(folder) {
		return filepath.Join(folder, filepath.Base(dir))
	}
	return ""
}

// WasTrial reports whether a file from [RecordOf] says that a trial log was served last.
func WasTrial(record string) bool {
	seen, _ := (&register{dir: filepath.Dir(record)}).get(filepath.Base(record)) // one that cannot be read says nothing
	return seen.Trial
}

// A register keeps the last sighting under each name, in a file of that name. An
// operator frees a name by removing the file.
type register struct {
	dir     string
	unsaved sync.Map // name to sighting, for those that could not be written
}

func (r *register) path(name string) string { return filepath.Join(r.dir, name) }

// get returns the zero sighting for a name that has never been served.
func (r *register) get(name string) (s sighting, _ error) {
	if kept, ok := r.unsaved.Load(name); ok {
		return kept.(sighting), nil
	}
	data, err := os.ReadFile(r.path(name))
	if errors.Is(err, fs.ErrNotExist) || !isFolder(r.dir) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if json.Unmarshal(data, &s) != nil || s.Key == "" || s.Size < 1 {
		return sighting{}, fmt.Errorf("%s is damaged; if this is the newest copy of the log, remove that file", r.path(name))
	}
	return s, nil
}

// put keeps a sighting in memory if it cannot write it, and returns an error the first time.
func (r *register) put(name string, s sighting) error {
	data, err := json.Marshal(s)
	if err == nil {
		_ = os.Mkdir(r.dir, 0o700) // if it has been removed; the write reports any failure
		err = atomicfile.Write(r.path(name), append(data, '\n'))
	}
	if err == nil {
		r.unsaved.Delete(name)
	} else if _, told := r.unsaved.Swap(name, s); told {
		return nil
	}
	return err
}

// names returns, by first key, the name that each log took last.
func (r *register) names() map[string]string {
	names, since := map[string]string{}, map[string]time.Time{}
	entries, _ := os.ReadDir(r.dir) // opening a log meets the same errors
	for _, e := range entries {
		if s, err := r.get(e.Name()); err == nil && store.CheckName(e.Name()) == nil && s.Since.After(since[s.Key]) {
			names[s.Key], since[s.Key] = e.Name(), s.Since
		}
	}
	return names
}
