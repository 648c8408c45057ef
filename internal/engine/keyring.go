package engine

import (
	"cmp"
	"context"
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	keyFile    = "key.pem"
	maxKeyFile = 64 << 10
)

// newKey sets o.Signer for a new log, and returns the files to keep in its folder.
func (o *Options) newKey() (files map[string][]byte, err error) {
	var data []byte
	switch {
	case o.Signer != nil && o.KeyFile != "":
		return nil, errors.New("give either Signer or KeyFile, not both")
	case o.Signer != nil:
		return nil, nil
	case o.KeyFile != "":
		data, err = text.ReadFile(o.KeyFile, maxKeyFile)
	default:
		data, err = generateKeyFile()
	}
	if err != nil {
		return nil, err
	}
	o.Signer, err = keys.Parse(data, o.Passphrase)
	return map[string][]byte{keyFile: data}, err
}

// newSigner is newKey for a caller that signs with the key at once.
func (o *Options) newSigner() (*sig.Signer, map[string][]byte, error) {
	files, err := o.newKey()
	if err != nil {
		return nil, nil, err
	}
	signer, err := sig.NewSigner(o.Signer)
	return signer, files, err
}

func generateKeyFile() ([]byte, error) {
	key, err := keys.Generate()
	if err != nil {
		return nil, err
	}
	return keys.Marshal(key)
}

// A keyring finds the private half of the key that the log says is current.
type keyring struct {
	dir     string
	folder  *disk.Folder // if dir is the log's own
	shared  bool         // dir is in the state folder, where every copy of a database looks for its key
	opts    *Options
	signers sync.Map // public key in hex to *sig.Signer
	settled string   // the key that settle last saw; the sequencer's own
}

// nextFile is where a key waits until the receipt that adopts it is durable.
func (k *keyring) nextFile(public string) string {
	return filepath.Join(k.dir, fmt.Sprintf("key-%.16s.pem", public))
}

// offer makes a key known ahead of a rotation. file is nil if it is kept elsewhere.
func (k *keyring) offer(signer *sig.Signer, file []byte) error {
	public := hex.EncodeToString(signer.Public())
	k.signers.Store(public, signer)
	if file == nil {
		return nil
	}
	if k.dir == "" {
		return errors.New("a key can be rotated only where the log's key is kept")
	}
	if k.folder == nil {
		return atomicfile.Write(k.nextFile(public), file)
	}
	return k.folder.WriteFile(filepath.Base(k.nextFile(public)), file)
}

// signer never makes a key: receipts signed by a fresh one could not be verified.
func (k *keyring) signer(public string) (*sig.Signer, error) {
	if signer, ok := k.signers.Load(public); ok {
		return signer.(*sig.Signer), nil
	}
	key, err := k.load(public)
	if k.folder != nil {
		err = k.folder.Explain(err)
	}
	if err != nil {
		return nil, err
	}
	signer, err := sig.NewSigner(key)
	if err != nil {
		return nil, err
	}
	if hex.EncodeToString(signer.Public()) != public {
		return nil, fmt.Errorf("wrong key: the one with the public key %s is needed, and the one at hand has %x", public, signer.Public())
	}
	k.signers.Store(public, signer)
	return signer, nil
}

func (k *keyring) load(public string) (crypto.Signer, error) {
	key, err := keys.Load(k.nextFile(public), k.opts.Passphrase)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return key, err
	case k.opts.Signer != nil:
		return k.opts.Signer, nil
	}
	path := cmp.Or(k.opts.KeyFile, filepath.Join(k.dir, keyFile))
	if key, err = keys.Load(path, k.opts.Passphrase); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the log's signing key is missing; put it back at %s, or name where it is kept", path)
	}
	return key, err
}

// settle puts the key that the durable log has adopted in place of the one that
// it retired. If that fails, or a crash undoes it, load still finds the key.
func (k *keyring) settle(public string) {
	if public == k.settled {
		return
	}
	k.settled = public
	next, current := k.nextFile(public), filepath.Join(k.dir, keyFile)
	if k.shared { // another copy may still need the key that is there
		if _, err := os.Stat(next); err != nil {
			return
		}
		err := os.Link(current, filepath.Join(k.dir, fmt.Sprintf("replaced-by-%.16s.pem", public)))
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
	_ = os.Rename(next, current)
}

// Rotate hands the log to another key, with a receipt that both keys sign.
func (l *Log) Rotate(ctx context.Context, o Options) (keys.Public, error) {
	signer, files, err := o.newSigner()
	if err != nil {
		return keys.Public{}, err
	}
	head, err := l.Head(ctx)
	if err != nil {
		return keys.Public{}, err
	}
	draft := receipt.Receipt{Kind: receipt.KindRotation, Key: hex.EncodeToString(signer.Public())}
	if err := draft.Endorse(head.Name, o.Signer); err != nil {
		return keys.Public{}, err
	}
	if err := l.keys.offer(signer, files[keyFile]); err != nil {
		return keys.Public{}, err
	}
	if _, err := l.Append(ctx, draft); err != nil {
		if _, guest := l.backend.(*follower); guest && files == nil {
			err = fmt.Errorf("%w; a process that holds the log cannot reach a key kept elsewhere, so stop it first", err)
		}
		return keys.Public{}, err
	}
	return keys.Public{Name: head.Name, Key: signer.Public()}, nil
}
