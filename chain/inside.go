package chain

import (
	"context"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/inside"
	"github.com/counterfoil/counterfoil/internal/rules"
)

func init() { inside.Of = func(log any) inside.Reader { return reader{log.(*Log)} } }

type reader struct{ log *Log }

func (r reader) State(ctx context.Context) (*rules.State, error) { return r.log.state(ctx) }
func (r reader) Now() time.Time                                  { return r.log.opts.now() }

func (r reader) Entries(ctx context.Context, from, to int64, fn func(*wire.Entry) error) error {
	return eachEntry(ctx, r.log.backend, from, to, fn)
}
