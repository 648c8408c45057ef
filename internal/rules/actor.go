package rules

import "strings"

// IsGateway reports whether an actor is a gateway: on the log itself, or through a service,
// which puts its token's name first. A service lets no agent's token be one. No verdict
// depends on the answer.
func IsGateway(actor string) bool {
	const gateway = "counterfoil-gateway"
	_, said, _ := strings.Cut(actor, " ")
	return actor == gateway || said == "("+gateway+")"
}
