package service

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/service/token"
)

func TestAnAgentCannotPassForTheGateway(t *testing.T) {
	const gateway = "counterfoil-gateway"
	for _, c := range []struct {
		caller     Caller
		said, want string
	}{
		{Caller{Name: "edge", Role: token.Operator}, gateway, "edge (counterfoil-gateway)"},
		{Caller{Name: "bot", Role: token.Agent}, "worker", "bot (worker)"},
		{Caller{Name: "bot", Role: token.Agent}, gateway, "bot (an agent)"},
		{Caller{Role: token.Agent}, "edge (counterfoil-gateway)", "(an agent)"},
		{Caller{Name: gateway, Role: token.Agent}, "", "counterfoil-gateway (an agent)"},
	} {
		if got := c.caller.Actor(c.said); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
