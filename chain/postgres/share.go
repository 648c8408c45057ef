package postgres

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/counterfoil/counterfoil/internal/store"
)

// logParameter is the URL's parameter that names one log among many.
const logParameter = "log="

// splitPlace returns a database's URL, and the name of a log in it or "" for its only log.
func splitPlace(place string) (database, name string, err error) {
	if leaksPassword(place) { // or part of it could be shown as a name
		return "", "", errBadURL
	}
	database, query, _ := strings.Cut(place, "?")
	separator := "?"
	for parameter := range strings.SplitSeq(query, "&") {
		switch value, names := strings.CutPrefix(parameter, logParameter); {
		case names && name != "":
			return "", "", errors.New("the PostgreSQL URL names two logs")
		case names:
			if name, err = value, store.CheckName(value); err != nil {
				return "", "", err
			}
		case parameter != "":
			database, separator = database+separator+parameter, "&"
		}
	}
	return database, name, nil
}

// sharing holds, by URL, the servers whose named logs this process is using.
var sharing = struct {
	sync.Mutex
	servers map[string]*server
}{servers: map[string]*server{}}

// share returns the process's one server for the named logs at a URL. The caller must release it.
func share(ctx context.Context, database string) (*server, error) {
	if srv := join(database, nil); srv != nil {
		return srv, nil
	}
	fresh, err := connect(ctx, database, named)
	if err != nil {
		return nil, err
	}
	srv := join(database, fresh)
	if srv != fresh { // another caller connected first
		fresh.close()
	}
	return srv, nil
}

// join counts one more user of a URL's server, which is fresh if it had none.
func join(database string, fresh *server) *server {
	sharing.Lock()
	defer sharing.Unlock()
	srv := sharing.servers[database]
	if srv != nil {
		srv.users++
		return srv
	}
	if fresh != nil {
		fresh.sharedAs, sharing.servers[database] = database, fresh
	}
	return fresh
}

// release closes the server, unless it has other users.
func (srv *server) release() {
	sharing.Lock()
	srv.users--
	last := srv.users == 0
	if last {
		delete(sharing.servers, srv.sharedAs)
	}
	sharing.Unlock()
	if last {
		srv.close()
	}
}
