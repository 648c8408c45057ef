package rules

import "strings"

// Gateway is the context's tool in a gateway's claims, and the actor of its outcomes.
const Gateway = "counterfoil-gateway"

// IsGateway reports whether an actor is a gateway: on the log itself, or through a service,
// which puts its token's name first. A service lets no agent's token be one. No verdict
// depends on the answer.
func IsGateway(actor string) bool {
	_, said, _ := strings.Cut(actor, " ")
	return actor == Gateway || said == "("+Gateway+")"
}
