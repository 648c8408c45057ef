package service

import "github.com/counterfoil/counterfoil/internal/engine/api"

func (c *call) reconcile() error {
	if c.server.Reconciler == nil {
		return api.Errorf("no_provider", "the service has no provider to ask; start it with --provider or --exec")
	}
	result, err := c.server.Reconciler.Ask(c.ctx, c.server.Log, c.request.PathValue("ref"))
	c.ref = result.Action.Ref
	return c.ok(result, err)
}

func (c *call) webhook() error {
	if c.server.Webhook == nil {
		return api.Errorf(api.NoRoute, "this service takes no events from Stripe")
	}
	c.server.Webhook.ServeHTTP(c, c.request)
	return nil
}
