package service

import (
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
)

// checkOldProxy refuses an MCP proxy of version 0.1 a call that a later one has made under
// another name. Such a proxy names a tool, and sends Go's default user agent.
func (c *call) checkOldProxy(in chain.Intent) (err error) {
	if in.Context.Tool == "" || !strings.HasPrefix(c.request.UserAgent(), "Go-http-client/") {
		return nil
	}
	if in.Agent, err = c.claimant(in.Agent); err != nil {
		return err
	}
	ref, err := toolrule.Renamed(c.ctx, c.server.Log, in)
	if err != nil || ref == "" {
		return err
	}
	return api.Errorf("other_version", "a later version has already made this call, as action %s; upgrade this program", ref)
}
