package anchor

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/system/endpoint"
	"github.com/counterfoil/counterfoil/receipt"
)

// ErrDiverged means that a witness has seen a history which the log does not extend.
var ErrDiverged = errors.New("the log does not extend what the witness saw before, so it was rewritten or restored from a backup")

// A Witness speaks C2SP tlog-witness.
type Witness struct {
	service
	keys []attest.Witness
}

// NewWitness takes the witness's URL prefix. If keys are given, an answer must be
// signed by one of them; without, only its form can be checked.
func NewWitness(url string, keys []attest.Witness) (*Witness, error) {
	e, err := endpoint.Parse(strings.TrimSuffix(strings.TrimSpace(url), "/add-checkpoint"))
	if err != nil {
		return nil, err
	}
	return &Witness{service{e}, keys}, nil
}

// Type implements [Target].
func (w *Witness) Type() string { return attest.TypeWitness }

// Send implements [Target].
func (w *Witness) Send(ctx context.Context, access Access) (receipt.Receipt, error) {
	// We must name the size that the witness last saw. If we are wrong it replies with the
	// right one, but another sender may change that again, so try a few times.
	for held, tries := int64(-1), 0; tries < 4; tries++ {
		var c checkpoint
		var proof [][]byte
		err := access(func(log *chain.Log) (err error) {
			c, held, proof, err = w.prove(ctx, log, held)
			return err
		})
		if err != nil {
			return receipt.Receipt{}, err
		}
		var cosignatures string
		if cosignatures, held, err = w.offer(ctx, c, held, proof); err != nil {
			return receipt.Receipt{}, err
		}
		if cosignatures != "" {
			return record(ctx, access, receipt.Anchor{Type: w.Type(), Target: w.Name(), Checkpoint: c.signed + cosignatures})
		}
	}
	return receipt.Receipt{}, errors.New("the witness keeps naming another size as the last that it saw")
}

// prove shows that the log extends its first held receipts. If held is negative,
// it takes the size of the last anchor.
func (w *Witness) prove(ctx context.Context, log *chain.Log, held int64) (c checkpoint, old int64, proof [][]byte, err error) {
	if c, err = current(ctx, log); err != nil {
		return c, 0, nil, err
	}
	switch {
	case held > c.Size:
		return c, 0, nil, fmt.Errorf("%w: it saw %d receipts, and the log has %d", ErrDiverged, held, c.Size)
	case held < 0:
		a, err := last(ctx, log, w)
		if err != nil {
			return c, 0, nil, err
		}
		held = min(a.Size, c.Size)
	}
	proof, err = (*engine.Log)(log).Consistency(ctx, held, c.Size)
	return c, held, proof, err
}

// Holds asks how many receipts the witness has seen of the log that signed a
// checkpoint; more than the checkpoint's size means that the log is behind. It
// sends no consistency proof, so the witness's state does not change. The same
// size with another root is [ErrDiverged].
func (w *Witness) Holds(ctx context.Context, signed []byte) (int64, error) {
	c, err := parseCheckpoint(string(signed))
	if err != nil {
		return 0, err
	}
	_, held, err := w.offer(ctx, c, c.Size, nil)
	return held, err
}

// offer returns the witness's signature lines or, if old was not its size, that size alone.
func (w *Witness) offer(ctx context.Context, c checkpoint, old int64, proof [][]byte) (cosignatures string, held int64, err error) {
	body := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range proof {
		body = append(base64.StdEncoding.AppendEncode(body, hash), '\n')
	}
	status, reply, err := w.url.Post(ctx, "add-checkpoint", "text/plain; charset=utf-8", append(body, "\n"+c.signed...), maxAnswer)
	switch {
	case err != nil:
		return "", 0, err
	case status == http.StatusOK:
		cosignatures = strings.TrimRight(string(reply), "\n") + "\n"
		return cosignatures, c.Size, w.check(c, cosignatures)
	case status == http.StatusConflict:
		// In the first version of the protocol, 409 can also mean another root at the same size.
		if size, err := strconv.ParseUint(strings.TrimSpace(string(reply)), 10, 63); err == nil && int64(size) != old {
			return "", int64(size), nil
		} else if old != c.Size {
			break
		}
		fallthrough
	case status == http.StatusUnprocessableEntity:
		return "", 0, fmt.Errorf("%w: its first %d receipts are not these", ErrDiverged, old)
	case status == http.StatusForbidden || status == http.StatusNotFound:
		return "", 0, fmt.Errorf("the witness does not know this log or its present key (HTTP %d); check the URL, and give the witness's operator the log's key", status)
	}
	return "", 0, fmt.Errorf("the witness answered HTTP %d: %q", status, w.url.Quote(string(reply)))
}

func (w *Witness) check(c checkpoint, cosignatures string) error {
	const shortest = 4 + 8 + 64 // a key id, a time and an Ed25519 signature
	for line := range strings.Lines(cosignatures) {
		words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		blob, err := base64.StdEncoding.DecodeString(words[len(words)-1])
		if len(words) != 3 || words[0] != "—" || words[1] == "" || err != nil || len(blob) < shortest {
			return errors.New("the answer is not a witness's cosignature")
		}
	}
	signed, found := c.signed+cosignatures, len(w.keys) == 0
	if err := attest.WellFormed(signed); err != nil {
		return err
	}
	for _, key := range w.keys {
		_, err := key.Cosigned(signed)
		if err != nil && !errors.Is(err, attest.ErrOtherSigner) {
			return err
		}
		found = found || err == nil
	}
	if !found {
		return errors.New("the answer is signed by none of the witness keys that were given")
	}
	return nil
}

const witnessTimeout = 10 * time.Second

// RefuseIfBehind returns [engine.ErrBehind] if the witness has seen receipts that
// the log lacks, as after a restore from an old copy. If the witness cannot be
// asked it only calls warn, so that a witness's outage does not stop payments.
func (w *Witness) RefuseIfBehind(ctx context.Context, log *chain.Log, warn func(error)) error {
	signed, err := log.Checkpoint(ctx)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	seen, askErr := w.Holds(limited, signed)
	// Read the size after asking: another node may have appended and anchored meanwhile.
	head, err := (*engine.Log)(log).Head(ctx)
	switch {
	case err != nil:
		return err
	case errors.Is(askErr, ErrDiverged):
		return fmt.Errorf("%w: %s: %w", engine.ErrBehind, w.Name(), askErr)
	case askErr != nil:
		warn(fmt.Errorf("cannot ask %s whether the log is behind: %w", w.Name(), askErr))
	case seen > head.Size:
		return fmt.Errorf("%w: it is behind its witness %s, with %d receipts of %d", engine.ErrBehind, w.Name(), head.Size, seen)
	}
	return nil
}
