// Command barebadger opens Badger in a folder, commits durably and closes it: the
// least that a process with a Badger store can do.
package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"log"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

const (
	recordSize = 600
	perCommit  = 1000
)

func main() {
	records := flag.Int("records", 1, "how many to add")
	compact := flag.Bool("compact", false, "compact level 0 on closing")
	flag.Parse()
	// The defaults allocate far more, and so open more slowly; and at 15 tables they would wait for a compactor.
	db, err := badger.Open(badger.DefaultOptions(flag.Arg(0)).WithLogger(nil).WithMetricsEnabled(false).WithSyncWrites(true).
		WithDetectConflicts(false).WithCompression(options.None).WithBlockCacheSize(0).WithMemTableSize(6 << 20).WithValueThreshold(768 << 10).
		WithNumLevelZeroTablesStall(64).WithNumMemtables(3).WithNumCompactors(2).WithValueLogFileSize(16 << 20).WithCompactL0OnClose(*compact))
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(add(db, *records), db.Close()); err != nil {
		log.Fatal(err)
	}
}

func add(db *badger.DB, records int) (err error) {
	key, value := uint64(time.Now().UnixNano()), make([]byte, recordSize)
	for ; records > 0 && err == nil; records -= perCommit {
		err = db.Update(func(txn *badger.Txn) error {
			for range min(records, perCommit) {
				key++
				if err := txn.Set(binary.BigEndian.AppendUint64(nil, key), value); err != nil {
					return err
				}
			}
			// Badger compacts only tables that overlap, and would otherwise keep one for each run.
			return txn.Set([]byte("head"), value[:8])
		})
	}
	return err
}
