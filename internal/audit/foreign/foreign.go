// Package foreign checks the receipts of other implementations: Nobulex, Agent
// Receipts, ScopeBlind/Acta, and the action-ref envelope. docs/auditors/other-formats.md
// says what is checked in each.
package foreign

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/verify"
)

const (
	maxFile    = 256 << 20
	maxReceipt = 1 << 20
	maxWrapper = 4 << 20 // the members of an export, apart from its receipts
)

// A Report says what a check found. Of a verify.Report it fills in the members that
// mean the same in every format.
type Report struct {
	verify.Report
	Format, Title string // the format's name, for programs and for people
	Signers       []string
}

// A format is known by the names of a receipt's members.
type format struct {
	name, title string
	marks       [][]string // a receipt has all the members of one of these
	start       func(*file) checker
}

// A checker judges the receipts of one file, in order.
type checker interface {
	next(receipt jsonval.Object) error
	// finish judges the whole, and returns what a pass does not show.
	finish() (notChecked []string, err error)
}

var formats = []*format{&agentReceipts, &acta, &nobulex, &envelope}

func membersOf(o jsonval.Object) func(name string) bool {
	return func(name string) bool { return has(o, name) }
}

func formatOf(has func(member string) bool) *format {
	for _, f := range formats {
		for _, names := range f.marks {
			if !slices.ContainsFunc(names, func(name string) bool { return !has(name) }) {
				return f
			}
		}
	}
	return nil
}

// A file is what the checkers know of the receipts' surroundings.
type file struct {
	ring     keyring
	wrapper  jsonval.Object // the members of an export, apart from its receipts
	wrapped  bool           // the receipts stand in an export
	listed   bool           // the receipts are offered as a chain, not as one taken from it
	format   *format
	checker  checker
	passed   int64
	unsigned []string // names of members that anyone can change
}

// Read checks the receipts in r under the auditor's keys. With none, the best
// verdict is Consistent.
func Read(r io.Reader, trusted []keys.Public) *Report {
	f := &file{ring: keyring{trusted: trusted}}
	report := new(Report)
	var line int64
	data, err := readAll(text.NewReader(r))
	if err == nil {
		var at int
		if at, err = f.split(data); err != nil {
			line = 1 + int64(bytes.Count(data[:at], []byte("\n")))
		}
	}
	if err == nil {
		report.NotChecked, err = f.finish()
	}
	if f.format != nil {
		report.Format, report.Title = f.format.name, f.format.title
	}
	report.Receipts, report.Signers = f.passed, f.ring.signers
	report.Valid, report.Verdict = err == nil, verify.Valid
	if err != nil {
		report.Error = &verify.Error{Line: line, Code: cmp.Or(wire.Code(err), "unreadable"), Cause: err.Error()}
		report.Verdict = cmp.Or(verdicts[report.Error.Code], verify.Invalid)
	}
	return report
}

// readAll makes room for the longest file in one step. Growing by steps would
// take twice that.
func readAll(r io.Reader) ([]byte, error) {
	const short = 8 << 20
	data, err := io.ReadAll(io.LimitReader(r, short))
	if err != nil || len(data) < short {
		return data, err
	}
	long := bytes.NewBuffer(append(make([]byte, 0, maxFile+1+bytes.MinRead), data...))
	if _, err = long.ReadFrom(io.LimitReader(r, maxFile+1-short)); err == nil && long.Len() > maxFile {
		err = errors.New("a file in another format may be at most 256 MiB")
	}
	return long.Bytes(), err
}

var verdicts = map[string]verify.Verdict{
	"no_key": verify.Consistent, "unsigned": verify.Consistent,
	"unreadable": verify.Unchecked, "unsupported": verify.Unchecked,
}

// take judges the next receipt.
func (f *file) take(raw []byte) error {
	receipt, err := parseReceipt(raw)
	if err != nil {
		return err
	}
	switch format := formatOf(membersOf(receipt)); {
	case format == nil:
		return wire.Fault("malformed", "this is no receipt of a known format")
	case f.format == nil:
		f.format, f.checker = format, format.start(f)
	case format != f.format:
		return wire.Fault("malformed", "the format changes from %s to %s", f.format.title, format.title)
	}
	if err := f.checker.next(receipt); err != nil {
		return err
	}
	f.passed++
	return nil
}

func (f *file) finish() ([]string, error) {
	if f.checker == nil {
		return nil, wire.Fault("cut_short", "the file holds no receipts")
	}
	gaps, err := f.checker.finish()
	if err != nil {
		return nil, err
	}
	if len(f.unsigned) > 0 {
		gaps = append(gaps, fmt.Sprintf("members that anyone can change, such as %.40q", slices.Sorted(slices.Values(f.unsigned))))
	}
	if f.format == &envelope {
		return gaps, wire.Fault("unsigned", "each action_ref matches its preimage, but an envelope has no signature, so anyone could have made it")
	}
	gaps = append(gaps, "whether the actions happened as stated, happened once, or were all recorded")
	if len(f.ring.trusted) > 0 {
		return gaps, nil
	}
	who := "who signed: the only keys were those in the file"
	if f.ring.skipped > 0 {
		who = fmt.Sprintf("%d of the %d signatures: there was no key to check them with", f.ring.skipped, f.passed)
	}
	return slices.Insert(gaps, 0, who), wire.Fault("no_key", "the file agrees with itself, but no key was given, so anyone could have made it")
}

// taggedSum is a digest as Agent Receipts and Acta write it.
func taggedSum(data []byte) string { return "sha256:" + canon.Sum(data) }
