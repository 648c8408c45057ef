package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
)

// A Checkpoint commits to the first Size receipts of a log.
type Checkpoint struct {
	Name string
	Size int64
	Root [sha256.Size]byte
}

// Text returns the body of the checkpoint's C2SP note.
func (c Checkpoint) Text() string {
	return fmt.Sprintf("%s\n%d\n%s\n", c.Name, c.Size, base64.StdEncoding.EncodeToString(c.Root[:]))
}

// Sign returns the signed note.
func (c Checkpoint) Sign(signer *sig.Signer) ([]byte, error) {
	return note.Sign(&note.Note{Text: c.Text()}, noteKey{c.Name, signer.Public(), signer})
}

// ParseCheckpoint reads a signed note. It checks no signature, because the size
// decides which key must have signed.
func ParseCheckpoint(signed []byte) (Checkpoint, error) {
	text, _, _ := bytes.Cut(signed, []byte("\n\n"))
	if lines := strings.SplitN(string(text), "\n", 4); len(lines) == 3 {
		c := Checkpoint{Name: lines[0]}
		c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
		root, _ := strictBase64.DecodeString(lines[2])
		copy(c.Root[:], root)
		if c.Size > 0 && c.Text() == string(text)+"\n" {
			return c, nil
		}
	}
	return Checkpoint{}, Fault("bad_checkpoint", "a checkpoint must be a name, a size and a base64 root on three lines, then an empty line and signatures")
}

// Verify checks that key signed the note that c was parsed from. Signatures by
// other keys, such as witnesses', are passed over.
func (c Checkpoint) Verify(signed []byte, key ed25519.PublicKey) error {
	n, err := note.Open(signed, note.VerifierList(noteKey{name: c.Name, key: key}))
	if err != nil || n.Text != c.Text() {
		return Fault("bad_checkpoint", "the checkpoint for size %d has no good signature by the log's key", c.Size)
	}
	// note.Open lets the unused bits of the base64 vary.
	if _, err := strictBase64.DecodeString(n.Sigs[0].Base64); err != nil {
		return Fault("bad_checkpoint", "the checkpoint's signature is not in standard base64")
	}
	return nil
}

// CheckpointLine returns the last line of an export, without the newline.
func CheckpointLine(signed []byte) []byte {
	return canon.Append(nil, &struct {
		Note string `json:"checkpoint"`
	}{string(signed)})
}

// A noteKey signs and checks notes by our one signature rule.
type noteKey struct {
	name   string
	key    ed25519.PublicKey
	signer *sig.Signer
}

func (k noteKey) Name() string                    { return k.name }
func (k noteKey) Sign(msg []byte) ([]byte, error) { return k.signer.Sign(msg) }
func (k noteKey) Verify(msg, s []byte) bool       { return sig.Verify(k.key, msg, s) }

func (k noteKey) KeyHash() uint32 {
	sum := sha256.Sum256(append([]byte(k.name+"\n\x01"), k.key...))
	return binary.BigEndian.Uint32(sum[:])
}
