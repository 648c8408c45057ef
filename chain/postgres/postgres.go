// Package postgres lets several machines share one log in a PostgreSQL database.
// Import it for its effect, and give [chain.Create] or [chain.Open] a URL:
//
//	import _ "github.com/counterfoil/counterfoil/chain/postgres"
//
//	log, err := chain.Open(ctx, "postgres://counterfoil@db/payments", &chain.Options{KeyFile: "log.pem"})
//
// A database can also hold many logs: the URL's parameter log=NAME picks one, and those
// that a process opens at one URL share a pool of connections.
//
// The rules, the receipts and the export are those of a log in a folder. The
// signing key is never in the database. docs/operators/postgres.md is the manual.
package postgres

import (
	"context"

	"github.com/counterfoil/counterfoil/internal/store"
)

func init() {
	store.Drivers["postgres"], store.Drivers["postgresql"] = driver{}, driver{}
}

type driver struct{}

func (driver) Open(ctx context.Context, place string) (store.Store, error) {
	url, name, err := splitPlace(place)
	var srv *server
	switch {
	case err != nil:
	case name == "":
		srv, err = connect(ctx, url, lone)
	default:
		srv, err = share(ctx, url)
	}
	if err != nil {
		return nil, err
	}
	var m *memory
	id, err := srv.findLog(ctx, name)
	if err == nil {
		m, err = srv.remember(ctx, id)
		err = explainGrants(err)
	}
	if err != nil {
		srv.release()
		return nil, err
	}
	return srv.log(id, m), nil
}
