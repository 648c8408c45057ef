package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A log in a database may have a folder for its home. The folder holds the key, and the
// log's URL in this file, and stands for the log wherever a place is asked for.
const (
	databaseFile = "database"
	maxURL       = 16 << 10
)

// Locate returns where the receipts of the log at a place are: the URL that a home
// names, or else the place itself.
func Locate(place string) (string, error) {
	path := filepath.Join(place, databaseFile)
	if info, err := os.Stat(path); store.Scheme(place) != "" || err != nil || info.IsDir() {
		return place, nil // if that is for want of permission, opening the folder says so
	}
	data, err := text.ReadFile(path, maxURL)
	if err != nil {
		return "", err
	}
	address := strings.TrimSpace(string(data))
	if store.Scheme(address) == "" || isService(address) {
		return "", fmt.Errorf("%s must hold the URL of the log's database, and nothing else", path)
	}
	return address, nil
}

// placeFor returns the URL of a new log in a database that holds many. The log takes
// its home's name, unless the URL gives another.
func placeFor(home, database string) (string, error) {
	u, err := url.Parse(database)
	switch {
	case store.Scheme(home) != "":
		return "", errors.New("a log in a shared database needs a folder for its key and tokens, not a second URL")
	case err != nil || store.Drivers[store.Scheme(database)] == nil:
		return "", errors.New("write the database's URL as postgres://user@host/database")
	case u.Query().Has("log"):
		return database, nil
	}
	if home, err = filepath.Abs(home); err != nil {
		return "", err
	}
	name, joint := filepath.Base(home), "?"
	if strings.Contains(database, "?") {
		joint = "&"
	}
	return database + joint + "log=" + name, store.CheckName(name)
}

// buildWithHome makes a log in a database, and its home. The key is saved before the
// log that needs it exists.
func buildWithHome(ctx context.Context, home, database string, files map[string][]byte, fill func(store.Draft) error) error {
	place, err := placeFor(home, database)
	if err != nil {
		return err
	}
	builder, err := builderOf(place)
	if err != nil {
		return err
	}
	if err := checkVacant(home); err != nil {
		return err
	}
	// Once the home is made, an error does not prove that the log was not, so the key stays.
	return builder.Build(ctx, place, func(draft store.Draft) error {
		if err := fill(draft); err != nil {
			return err
		}
		return makeHome(home, place, files)
	})
}

// A copyFinder is a draft in a database that holds many logs.
type copyFinder interface {
	// Copies returns the names of the other logs there that begin with the same receipt.
	Copies(ctx context.Context) ([]string, error)
}

// refuseIfOldGoesOn refuses to restore a log into its home under another name in the
// database, while it still takes claims under an earlier one. A node that had the old home
// would go on with it. A log that cannot be read takes none, and may be why there is a restore.
func refuseIfOldGoesOn(ctx context.Context, draft store.Draft, database string) error {
	u, err := url.Parse(database)
	finder, ok := draft.(copyFinder)
	if err != nil || !ok || !u.Query().Has("log") {
		return err
	}
	names, err := finder.Copies(ctx)
	others := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(p string) bool { return strings.HasPrefix(p, "log=") })
	for _, name := range names {
		u.RawQuery = strings.Join(append(others, "log="+name), "&")
		if old := headAt(ctx, u.String()); old.Size > 0 && !old.Sealed {
			return fmt.Errorf("the old log %q in that database still takes claims, so the two could each allow one payment; "+
				"first seal it, with 'counterfoil backup --final' on its old folder", name)
		}
	}
	return err
}

// headAt returns the head of the log in a database, or the zero one if it cannot be read. It needs no key.
func headAt(ctx context.Context, place string) (head rules.Head) {
	if st, err := store.Drivers[store.Scheme(place)].Open(ctx, place); err == nil {
		if state, err := rules.Load(func(key string) ([]byte, error) { return st.Get(ctx, key) }); err == nil {
			head = state.Head
		}
		_ = st.Close() // nothing was written
	}
	return head
}

func checkVacant(home string) error {
	entries, err := os.ReadDir(home)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty (it holds %q): a new log needs a new or empty folder", home, entries[0].Name())
	}
	return err
}

// makeHome fills a folder beside the home and renames it, so that the home appears
// whole, and two commands cannot mix their keys in it.
func makeHome(home, place string, files map[string][]byte) (err error) {
	if home, err = filepath.Abs(home); err != nil {
		return err
	}
	parent := filepath.Dir(home)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(parent, ".draft-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(draft) }() // it is gone if all went well
	err = atomicfile.Write(filepath.Join(draft, databaseFile), []byte(place+"\n"))
	for name, data := range files {
		err = errors.Join(err, atomicfile.Write(filepath.Join(draft, name), data))
	}
	if err != nil {
		return err
	}
	_ = os.Remove(home) // only if it is empty
	if err := os.Rename(draft, home); err != nil {
		return err
	}
	return atomicfile.SyncDir(parent)
}
