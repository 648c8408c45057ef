package disk

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
	"github.com/counterfoil/counterfoil/internal/system/fair"
)

// A body's record starts with a byte that says where the content is.
const (
	inRecord = iota
	inFile

	maxInRecord = 64 << 10
)

func bodyRecord(key []byte, body store.Body) []byte {
	if len(body.Data) > maxInRecord {
		return seal(key, []byte{inFile})
	}
	return seal(key, []byte{inRecord}, body.Data)
}

func (s *Store) bodyPath(key []byte) string {
	return filepath.Join(s.dir, bodiesDir, fmt.Sprintf("%x-%x", key[1:bodyPrefixSize], key[bodyPrefixSize:]))
}

// writeBodyFiles comes before the commit, which alone makes the files visible.
func (s *Store) writeBodyFiles(bodies []store.Body) error {
	for _, body := range bodies {
		if len(body.Data) <= maxInRecord {
			continue
		}
		key := bodyKey(body.Ref, body.Digest)
		if err := atomicfile.Write(s.bodyPath(key), seal(key, body.Data)); err != nil {
			return err
		}
	}
	return nil
}

// Body implements store.Store.
func (s *Store) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	key := bodyKey(ref, digest)
	value, err := s.lookUp(key)
	if value == nil {
		return nil, err
	}
	data, err := s.content(ctx, key, value)
	if err != nil { // its file may have been scrubbed meanwhile
		if value, again := s.lookUp(key); value == nil && again == nil {
			return nil, nil
		}
	}
	return data, s.folder.Explain(err)
}

// content returns the body that a record's value holds or stands for.
func (s *Store) content(ctx context.Context, key, value []byte) ([]byte, error) {
	if value[0] == inRecord {
		return value[1:], nil
	}
	info, err := os.Stat(s.bodyPath(key))
	if err != nil {
		return nil, required(err)
	}
	if err := fair.Reserve(ctx, info.Size()); err != nil {
		return nil, err
	}
	record, err := os.ReadFile(s.bodyPath(key))
	if err != nil {
		return nil, required(err)
	}
	return unseal(key, record)
}
