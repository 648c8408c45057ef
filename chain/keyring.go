package chain

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/counterfoil/counterfoil/internal/sig"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/keys"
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
	opts    *Options
	current *sig.Signer
}

// signer never makes a key: receipts signed by a fresh one could not be verified.
func (k *keyring) signer(public string) (*sig.Signer, error) {
	if k.current != nil && hex.EncodeToString(k.current.Public()) == public {
		return k.current, nil
	}
	key := k.opts.Signer
	if key == nil {
		path := cmp.Or(k.opts.KeyFile, filepath.Join(k.dir, keyFile))
		var err error
		if key, err = keys.Load(path, k.opts.Passphrase); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the log's signing key is missing; put it back at %s, or name where it is kept", path)
		} else if err != nil {
			return nil, err
		}
	}
	signer, err := sig.NewSigner(key)
	if err != nil {
		return nil, err
	}
	if hex.EncodeToString(signer.Public()) != public {
		return nil, fmt.Errorf("wrong key: the log is signed by the public key %s, and this one is %x", public, signer.Public())
	}
	k.current = signer
	return signer, nil
}
