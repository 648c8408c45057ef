// Package attest checks, offline, what third parties have signed about a checkpoint:
// a witness's cosignature and an authority's time stamp. The log checks an answer
// by this code before it keeps it, and the auditor checks it again.
package attest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil/counterfoil/internal/text"
)

const maxFile = 1 << 20

// ErrOtherSigner means that the evidence is not from the witness or authority asked about.
var ErrOtherSigner = errors.New("it is signed by someone else")

// A Witness is a C2SP witness's public key.
type Witness struct {
	verifier note.Verifier
	key      string // the bare key, so that one key under two names counts once
}

func (w Witness) String() string {
	return fmt.Sprintf("%s+%08x", w.verifier.Name(), w.verifier.KeyHash())
}

// LoadWitnesses reads verifier keys, each given as it is or in a file with one
// on each line. A key that comes twice counts once.
func LoadWitnesses(filesOrKeys []string) (witnesses []Witness, err error) {
	seen := map[string]bool{}
	for _, arg := range filesOrKeys {
		list, err := loadWitnesses(arg)
		if err != nil {
			return nil, err
		}
		for _, w := range list {
			if !seen[w.key] {
				seen[w.key], witnesses = true, append(witnesses, w)
			}
		}
	}
	return witnesses, nil
}

func loadWitnesses(arg string) (witnesses []Witness, err error) {
	if strings.Contains(arg, "://") && !strings.Contains(arg, "+") {
		return nil, errors.New("expected a witness's key, not its URL")
	}
	w, notKey := ParseWitness(arg)
	if notKey == nil {
		return []Witness{w}, nil
	}
	data, err := text.ReadFile(arg, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no such file, and %w", notKey)
	} else if err != nil {
		return nil, err
	}
	for line := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if w, err = ParseWitness(line); err != nil {
			return nil, fmt.Errorf("%s: %w", arg, err)
		}
		witnesses = append(witnesses, w)
	}
	if len(witnesses) == 0 {
		return nil, fmt.Errorf("%s holds no key", arg)
	}
	return witnesses, nil
}

// ParseWitness reads one verifier key.
func ParseWitness(line string) (Witness, error) {
	line = strings.TrimSpace(line)
	verifier, err := cosig.NewVerifierForCosignatureV1(line)
	if err != nil {
		return Witness{}, errors.New("a witness's key is one line of the form NAME+ID+BASE64")
	}
	parts := strings.SplitN(line, "+", 3)
	key, _ := base64.StdEncoding.DecodeString(parts[2]) // the verifier has read it
	w := Witness{verifier, string(key[1:])}
	// Some witnesses publish their key as a plain Ed25519 one, which has another id.
	if _, err := note.NewVerifier(line); err != nil && !strings.EqualFold(w.String(), parts[0]+"+"+parts[1]) {
		return Witness{}, errors.New("the witness's key does not match its id, so it was not copied rightly")
	}
	return w, nil
}

// Cosigned returns when the witness cosigned a note, or [ErrOtherSigner].
func (w Witness) Cosigned(signed string) (time.Time, error) {
	n, err := note.Open([]byte(signed), note.VerifierList(w.verifier))
	if _, other := errors.AsType[*note.UnverifiedNoteError](err); other {
		return time.Time{}, ErrOtherSigner
	} else if err != nil {
		return time.Time{}, fmt.Errorf("the cosignature of %s does not match the checkpoint", w)
	}
	t, err := cosig.CoSigV1Timestamp(n.Sigs[0])
	if year := t.UTC().Year(); err != nil || year < 1970 || year > 9999 {
		return time.Time{}, fmt.Errorf("the cosignature of %s has no usable time", w)
	}
	return t.UTC(), nil
}

// WellFormed checks the form of a signed note, and no signature.
func WellFormed(signed string) error {
	_, err := note.Open([]byte(signed), nil)
	if _, unverified := errors.AsType[*note.UnverifiedNoteError](err); !unverified {
		return errors.New("the cosigned checkpoint is not a well-formed note")
	}
	return nil
}
