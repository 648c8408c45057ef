package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/counterfoil/counterfoil/internal/store"
)

const (
	manifestFile = badger.ManifestFilename
	// memTableSize is part of the format: recovering a crashed store with a
	// smaller one kills the process.
	memTableSize = 6 << 20
	// tableSize trades time for memory. Each process checks, opens and syncs every table, but
	// Badger builds one in a buffer of twice its size, and compaction holds up to 27 at once.
	// At twice this size a busy writer passes 600 MiB.
	tableSize = 4 << 20
	// maxRecord keeps every value out of Badger's value log. When a sync of that file
	// fails, Badger prints a message and acknowledges the commit anyway.
	maxRecord = 768 << 10
	// level0Limit is the number of tables, one left by each short-lived
	// process, at which the next such process compacts them.
	level0Limit = 32
	// level0Tables is the number at which a long-lived process compacts them.
	level0Tables = 4
	// level0Backlog is how many bytes may wait there before commits do.
	level0Backlog = 7 * memTableSize
	// blockSize holds a pack or a journal record. A larger record makes Badger outgrow its buffers.
	blockSize = 32 << 10
)

// compactors is a variable so that tests can decide which tables there are.
var compactors = 2

// A database is Badger with versions set by us: batch n is version n, so a
// reader names the last durable batch and never waits for the next.
type database struct {
	*badger.DB
	folder        *Folder
	dir           string   // its Path
	place         string   // its path through the log's folder
	memTable      int      // the number of the write-ahead log in use
	wal           *os.File // that log, once a commit has synced it
	walInfo       fs.FileInfo
	commits       int   // made to that write-ahead log
	commitsBefore int   // made to the one before it
	busy          bool  // the process has made busyAfter commits
	tableBytes    int64 // as of the last change of memTable
}

// badgerOptions leaves compression and block checksums off: with either, Badger
// takes a damaged block for an empty one, and compaction then drops it for good.
func badgerOptions(dir string) badger.Options {
	opt := badger.DefaultOptions(dir)
	opt.TableSizeMultiplier = 1 // see tableSize
	return opt.WithLogger(nil).WithMetricsEnabled(false).WithBypassLockGuard(true).
		WithSyncWrites(badgerSyncs()).WithDetectConflicts(false).WithCompression(options.None).WithBlockCacheSize(0).
		WithMemTableSize(memTableSize).WithNumMemtables(3).WithNumCompactors(compactors).
		WithNumLevelZeroTables(level0Tables).WithNumLevelZeroTablesStall(2 * level0Limit).
		WithBlockSize(blockSize).WithBaseTableSize(tableSize).WithBaseLevelSize(32 << 20).
		WithValueThreshold(maxRecord + 1).WithValueLogFileSize(16 << 20)
}

// openDatabase opens Badger, which must hold every batch up to the number reach. If reach
// is 0 it makes a new database. One that is opened for a repair (salvage) is never compacted.
func openDatabase(dir string, reach uint64, salvage bool) (*database, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, required(err)
	}
	f, err := OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	d := &database{folder: f, dir: f.path, place: dir}
	if err := guard(func() error { return d.open(reach, salvage) }); err != nil {
		return nil, errors.Join(f.Explain(err), d.Close())
	}
	return d, nil
}

func (d *database) open(reach uint64, salvage bool) error {
	opt := badgerOptions(d.dir)
	logs, err := d.scanFiles()
	if err != nil {
		return required(err)
	}
	if reach > 0 {
		level0, last, err := checkTables(opt, salvage)
		if err != nil {
			return err
		}
		if logs == 0 && last < reach { // the manifest is cut short, and Badger would delete the tables that it no longer names
			return lostTail(last, reach)
		}
		opt.CompactL0OnClose = level0 >= level0Limit
	}
	if err := needRoom(d.dir, openRoom+int64(logs)*memTableSize); err != nil {
		return err
	}
	if salvage || needRoom(d.dir, d.workingRoom()) != nil { // reading is still possible, compacting is not
		opt.NumCompactors, opt.CompactL0OnClose = 0, false
	}
	if logs > 0 {
		// What a crash or a failed sync left may be in the page cache alone.
		// Closing writes it to new, synced tables before anyone can read it.
		if err := d.start(opt); err != nil {
			return err
		}
		if err := d.stop(); err != nil {
			return err
		}
	}
	if err := d.start(opt); err != nil {
		return err
	}
	_, err = d.scanFiles()
	return err
}

// checkFolder fails if the log's folder no longer holds Badger's.
func (d *database) checkFolder() error { return expect(d.place, d.folder.info) }

// stop closes Badger. That writes out its memtable, which Badger retries for ever if it
// fails, so stop gives up if the folder goes meanwhile.
func (d *database) stop() error {
	d.releaseWAL()
	db, closed := d.DB, make(chan error, 1)
	go func() { closed <- guard(db.Close) }()
	for tick := time.Tick(time.Second); ; {
		select {
		case err := <-closed:
			d.DB = nil
			return err
		case <-tick:
			if err := d.checkFolder(); errors.Is(err, errReplaced) {
				return err
			}
		}
	}
}

// Close closes Badger, if it was started, and lets go of its folder.
func (d *database) Close() (err error) {
	if d.DB != nil {
		err = d.folder.Explain(d.stop())
	}
	if d.DB != nil {
		d.abandon()
		return err
	}
	return errors.Join(err, d.folder.Close())
}

// abandoned keeps open the folders of databases that could not be closed. Badger may still
// use its path, which names a descriptor, so that number must never be given to another file.
var abandoned sync.Map

func (d *database) abandon() {
	d.releaseWAL()
	abandoned.Store(d.folder, nil)
}

func lostTail(last, reach uint64) error {
	return damaged("its newest writes are lost: %d batches were saved, and %d are left", reach, last)
}

func (d *database) start(opt badger.Options) (err error) {
	if d.DB, err = badger.OpenManaged(opt); err == nil {
		return nil
	}
	// Badger flattens most causes into text.
	for _, cause := range []error{syscall.EACCES, syscall.EROFS, syscall.EMFILE, syscall.ENOMEM, syscall.ENOSPC} {
		if strings.Contains(err.Error(), cause.Error()) {
			return fmt.Errorf("opening %s: %w", d.dir, err)
		}
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return damaged("%s: %s", d.dir, cause)
}

// scanFiles sizes the tables and counts the write-ahead logs. It removes the
// empty logs that a kill can leave, on which Badger would fail to open.
func (d *database) scanFiles() (logs int, err error) {
	d.releaseWAL()
	entries, err := os.ReadDir(d.dir)
	if err != nil {
		return 0, err
	}
	d.tableBytes, d.memTable = 0, 0
	for _, e := range entries {
		info, err := e.Info()
		if errors.Is(err, fs.ErrNotExist) { // compacted away meanwhile
			continue
		} else if err != nil {
			return 0, err
		}
		switch ext := filepath.Ext(e.Name()); {
		case ext == ".sst":
			d.tableBytes += info.Size()
		case (ext == ".mem" || ext == ".vlog") && info.Size() == 0 && d.DB == nil:
			if err := os.Remove(filepath.Join(d.dir, e.Name())); err != nil {
				return 0, err
			}
		case ext == ".mem":
			number, _ := strconv.Atoi(strings.TrimSuffix(e.Name(), ext))
			logs, d.memTable = logs+1, max(d.memTable, number)
		}
	}
	return logs, nil
}

// get returns the checked value and its record as of a version, or nils.
func (d *database) get(key []byte, version uint64) (value, record []byte, err error) {
	txn := d.NewTransactionAt(version, false)
	defer txn.Discard()
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil, nil
	}
	if err == nil {
		record, err = item.ValueCopy(nil)
	}
	if err != nil {
		return nil, nil, damaged("reading the record %x: %v", key, err)
	}
	value, err = unseal(key, record)
	return value, record, err
}

// keys returns the first n that have a prefix and sort after a key, as of a version.
func (d *database) keys(prefix, after []byte, n int, version uint64) (keys [][]byte) {
	txn := d.NewTransactionAt(version, false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	for it.Seek(after); it.Valid() && len(keys) < n; it.Next() {
		if key := it.Item().KeyCopy(nil); !bytes.Equal(key, after) {
			keys = append(keys, key)
		}
	}
	return keys
}

// stage adds a record to txn, or its removal if nil. Badger refuses a write
// at this point only for its size.
func stage(txn *badger.Txn, key, record []byte) (err error) {
	switch {
	case len(record) > maxRecord:
		return fmt.Errorf("%w: one value has %d bytes, and the limit is %d", store.ErrTooBig, len(record)-sumSize, maxRecord-sumSize)
	case record == nil:
		err = txn.Delete(key)
	default:
		err = txn.Set(key, record)
	}
	if err != nil {
		return store.ErrTooBig
	}
	return nil
}

// awaitCompaction holds back a writer that is outrunning the compactors. Badger would
// merge a backlog at level 0 into one table, which it builds whole in memory.
func (d *database) awaitCompaction() {
	const patience = 5 * time.Second
	for began := time.Now(); d.Opts().NumCompactors > 0 && time.Since(began) < patience; time.Sleep(5 * time.Millisecond) {
		if d.Levels()[0].Size <= level0Backlog {
			return
		}
	}
}
