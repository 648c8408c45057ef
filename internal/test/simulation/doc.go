// Package simulation drives retrying and re-planning agents through two gateways and a
// stand-in for Stripe, with faults at every step, and judges the result by the provider's
// books. docs/agents/gateway.md has the method and the figures.
package simulation
