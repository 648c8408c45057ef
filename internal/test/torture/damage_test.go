//go:build torture && linux

package torture

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
)

// explained matches a refusal that names its cause.
var explained = regexp.MustCompile(`the log is damaged|could not answer \(damaged\)|signing key is missing|wrong key|key\.pem|has format \d`)

// lived returns a log that has had several holders and a rotation. The last
// holder closed it, or was killed.
func lived(t *testing.T, crash bool) (cli, *ledger) {
	c, l := newLog(t)
	r := dice(t)
	for range 2 {
		log, err := chain.Open(t.Context(), c.dir, nil)
		must(t, err)
		scope := l.fresh() + "07"
		answer, err := l.claim(log, scope)
		must(t, errors.Join(err, l.settle(log, scope, answer.Claim, fates[0]), l.load(log, r, 1, 20)()))
		_, err = log.Rotate(t.Context(), nil)
		must(t, errors.Join(err, log.Close()))
	}
	s := c.serve(t)
	must(t, l.load(s, r, 1, 20)())
	if crash {
		s.kill()
	} else {
		must(t, s.stop())
	}
	return c, l
}

// A file is one of a log's, without the zeros that pad it.
type file struct {
	name string
	data []byte
}

func filesOf(t *testing.T, dir string) (files []file) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if data = bytes.TrimRight(data, "\x00"); len(data) > 0 {
			files = append(files, file{name, bytes.Clone(data)})
		}
		return err
	}))
	return files
}

func flip(dir string, f file, at int, r *rand.Rand) (string, error) {
	mask := pick(r, []byte{1 << r.IntN(8), byte(1 + r.IntN(255))})
	out, err := os.OpenFile(filepath.Join(dir, f.name), os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	_, err = out.WriteAt([]byte{f.data[at] ^ mask}, int64(at))
	return fmt.Sprintf("%s: byte %d ^ %#x", f.name, at, mask), errors.Join(err, out.Close())
}

// version is how Badger ends each key, less the last byte.
var version = bytes.Repeat([]byte{0xff}, 7)

var harms = []struct {
	name  string
	apply func(dir string, files []file, r *rand.Rand) (what string, err error)
}{
	{"flipped byte", func(dir string, files []file, r *rand.Rand) (string, error) {
		f := pick(r, files)
		return flip(dir, f, r.IntN(len(f.data)), r)
	}},
	{"flipped key", func(dir string, files []file, r *rand.Rand) (string, error) {
		for {
			f := pick(r, files)
			from := r.IntN(len(f.data))
			if end := bytes.Index(f.data[from:], version); end >= 0 && from+end > 8 && filepath.Dir(f.name) == "db" {
				return flip(dir, f, from+end-8+r.IntN(16), r)
			}
		}
	}},
	{"flipped index entry", func(dir string, files []file, r *rand.Rand) (string, error) {
		for {
			f := pick(r, files)
			if at := r.IntN(len(f.data)); f.name == "index" && f.data[at] != 0 {
				return flip(dir, f, at, r)
			}
		}
	}},
	{"cut file", func(dir string, files []file, r *rand.Rand) (string, error) {
		f := pick(r, files)
		size := pick(r, []int{0, r.IntN(len(f.data)), r.IntN(len(f.data)), max(0, len(f.data)-1-r.IntN(64))})
		return fmt.Sprintf("%s: cut to %d", f.name, size), os.Truncate(filepath.Join(dir, f.name), int64(size))
	}},
	{"deleted file", func(dir string, files []file, r *rand.Rand) (string, error) {
		name := pick(r, files).name
		return name + ": deleted", os.Remove(filepath.Join(dir, name))
	}},
}

// judge puts the real binary to a damaged folder, where a crash shows as one.
// It goes twice, since the first opening may have destroyed the evidence.
func judge(t *testing.T, c cli, l *ledger) (verdict string) {
	for range 2 {
		found, s := "all there", c.start(t)
		refusals := []error{s.ready()}
		if refusals[0] != nil {
			found = "refused to open"
		} else {
			refusals = l.retry(s)
			_, err := l.compare(c)
			if refusals = append(refusals, err, s.stop()); cmp.Or(refusals...) != nil {
				found = "refused some calls"
			}
		}
		for _, err := range refusals {
			if err != nil && (crashed(err) || !explained.MatchString(err.Error())) {
				t.Fatalf("it did not say why it stopped: %v\n%.2000s", err, &s.stderr)
			}
		}
		verdict = cmp.Or(verdict, found)
	}
	return verdict
}

func TestDamage(t *testing.T) {
	results := newTally(t)
	for _, state := range []string{"closed", "crashed"} {
		sound, told := lived(t, state == "crashed")
		files := filesOf(t, sound.dir)
		if c, l := told.fork(t, sound); judge(t, c, l) != "all there" {
			t.Fatalf("the %s log is refused before any damage", state)
		}
		for round := 0; round < length(20, 500) && inTime(); round++ {
			t.Run(fmt.Sprint(state, round), func(t *testing.T) {
				harm := harms[[]int{0, 1, 2, 3, 4, 0, 1, 3, 0, 1}[round%10]]
				c, l := told.fork(t, sound)
				what, err := harm.apply(c.dir, files, dice(t))
				must(t, err)
				defer func() {
					if t.Failed() {
						t.Log(what)
					}
				}()
				results.add(harm.name+": "+judge(t, c, l), 1)
			})
		}
	}
}
