package alert

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// A last line may have been cut short by a crash.
var ledgerFormat = regexp.MustCompile(`^((webhook|command|slack|discord|pagerduty) [0-9a-f]*\r?\n)*[a-z]{0,9}( [0-9a-f]*)?$`)

// A Ledger is a file with a line for each message that was delivered, kept for as
// long as its item waits.
type Ledger struct {
	path string
	keys map[string]bool
}

// OpenLedger reads or makes a ledger, and shows that it can be written.
func OpenLedger(path string) (*Ledger, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !ledgerFormat.Match(data) {
		return nil, errors.New(path + " is some other file than a list of notifications")
	}
	l := &Ledger{path, map[string]bool{}}
	for line := range strings.Lines(string(data)) {
		if strings.HasSuffix(line, "\n") {
			l.keys[strings.TrimRight(line, "\r\n")] = true
		}
	}
	return l, l.rewrite()
}

func (l *Ledger) add(key string) error {
	l.keys[key] = true
	f, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(key + "\n")
	return cmp.Or(err, f.Sync(), f.Close())
}

// keep forgets every key but those given.
func (l *Ledger) keep(keys map[string]bool) error {
	before := len(l.keys)
	if maps.DeleteFunc(l.keys, func(key string, _ bool) bool { return !keys[key] }); len(l.keys) == before {
		return nil
	}
	return l.rewrite()
}

func (l *Ledger) rewrite() error {
	return atomicfile.Write(l.path, []byte(strings.Join(append(slices.Sorted(maps.Keys(l.keys)), ""), "\n")))
}
