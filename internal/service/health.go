package service

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
)

// A pulse is the last answer to whether the log can sign. Anyone may ask, so one
// answer serves for a second.
type pulse struct {
	sync.Mutex
	taken time.Time
	err   error
}

// health takes a checkpoint, which needs what a claim does: the writer and the current key.
func (c *call) health() error {
	p := &c.server.pulse
	p.Lock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), headerTime)
	before := p.err
	if time.Since(p.taken) > time.Second {
		_, p.err = c.server.Log.Checkpoint(ctx)
		before, p.taken = nil, time.Now()
	} else if p.err == nil { // a read is cheap, and shows at once that the log has been replaced
		_, p.err = c.log().Head(ctx)
	}
	if cancel(); p.err != nil && before == nil {
		c.server.Logger.Error("the log cannot sign", "error", p.err)
	}
	failed := p.err != nil
	p.Unlock()
	if failed {
		return api.Errorf(api.Unavailable, "the log cannot sign")
	}
	return c.json(http.StatusOK, map[string]string{"status": "ok"})
}
