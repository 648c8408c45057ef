package alert

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A last line may have been cut short by a crash.
var sentFormat = text.Pattern(`^((webhook|command|slack|discord|pagerduty) [0-9a-f]*\r?\n)*[a-z]{0,9}( [0-9a-f]*)?$`)

// Sent is a file with a line for each message that was delivered, kept for as
// long as its item waits.
type Sent struct {
	path string
	keys map[string]bool
}

// OpenSent reads or makes the file, and shows that it can be written.
func OpenSent(path string) (*Sent, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !sentFormat().Match(data) {
		return nil, errors.New(path + " is some other file than a list of notifications")
	}
	s := &Sent{path, map[string]bool{}}
	for line := range strings.Lines(string(data)) {
		if strings.HasSuffix(line, "\n") {
			s.keys[strings.TrimRight(line, "\r\n")] = true
		}
	}
	return s, s.rewrite()
}

func (s *Sent) add(key string) error {
	s.keys[key] = true
	f, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(key + "\n")
	return cmp.Or(err, f.Sync(), f.Close())
}

// keep forgets every key but those given.
func (s *Sent) keep(keys map[string]bool) error {
	before := len(s.keys)
	if maps.DeleteFunc(s.keys, func(key string, _ bool) bool { return !keys[key] }); len(s.keys) == before {
		return nil
	}
	return s.rewrite()
}

func (s *Sent) rewrite() error {
	return atomicfile.Write(s.path, []byte(strings.Join(append(slices.Sorted(maps.Keys(s.keys)), ""), "\n")))
}
