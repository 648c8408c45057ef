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
	if time.Since(p.taken) > time.Second {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), headerTime)
		if _, p.err = c.server.Log.Checkpoint(ctx); p.err != nil {
			c.server.Logger.Error("the log cannot sign", "error", p.err)
		}
		cancel()
		p.taken = time.Now()
	}
	failed := p.err != nil
	p.Unlock()
	if failed {
		return api.Errorf(api.Unavailable, "the log cannot sign")
	}
	return c.json(http.StatusOK, map[string]string{"status": "ok"})
}
