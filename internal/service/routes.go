package service

import (
	_ "embed"
	"net/http"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/receipt"
)

//go:embed openapi.yaml
var openAPI []byte

// routes are those of openapi.yaml; a test holds the two together.
var routes = []struct {
	pattern string
	access  Access
	answer  route
}{
	{"POST /v1/claims", Agents, (*call).claim},
	{"POST /v1/claims/{claim}/outcome", Agents, (*call).settle},
	{"POST /v1/claims/{claim}/dispatch", Agents, (*call).dispatch},
	{"POST /v1/actions/{ref}/delivery", Agents, followUp(receipt.KindDelivery)},
	{"POST /v1/actions/{ref}/clearing", Agents, followUp(receipt.KindClearing)},
	{"POST /v1/actions/{ref}/finding", Operators, (*call).resolve},
	{"POST /v1/actions/{ref}/reconcile", Operators, (*call).reconcile},
	{"POST /v1/mandates", Agents, (*call).issue},
	{"POST /v1/mandates/revoke", Agents, (*call).revoke},
	{"POST /v1/actions/{ref}/evidence", Agents, (*call).weighEvidence},
	{"POST /v1/rails/{name}/amount", Agents, (*call).spellAmount},
	{"POST /v1/rails/{name}/sort", Agents, (*call).sortReply},
	{"POST /v1/tools/describe", Agents, (*call).describeTool},
	{"POST /v1/tools/claim", Agents, (*call).claimTool},
	{"POST /v1/tools/sort", Agents, (*call).sortTool},
	{"POST /v1/receipts", Agents, (*call).draft},
	{"POST /v1/webhooks/stripe", Anyone, (*call).webhook},

	{"POST /v1/find", Readers, (*call).find},
	{"GET /v1/actions", Readers, inTurn((*call).list)},
	{"GET /v1/actions/{ref}", Readers, (*call).show},
	{"GET /v1/actions/{ref}/query", Readers, (*call).lookupQuery},
	{"GET /v1/actions/{ref}/receipts", Readers, inTurn((*call).receipts)},
	{"GET /v1/actions/{ref}/bodies/{digest}", Readers, (*call).stored},
	{"GET /v1/actions/{ref}/packet", Readers, inTurn((*call).packet)},
	{"GET /v1/ledger", Readers, (*call).ledger},
	{"GET /v1/mandates", Readers, inTurn(byAgent((*call).mandates))},
	{"GET /v1/mandate", Readers, (*call).mandate},
	{"GET /v1/requests", Readers, inTurn(byAgent((*call).requests))},
	{"GET /v1/track-record", Readers, byAgent((*call).trackRecord)},
	{"GET /v1/key", Readers, (*call).key},

	{"GET /v1/export", Auditors, (*call).export},
	{"GET /v1/checkpoint", Auditors, (*call).checkpoint},
	{"GET /v1/receipts", Auditors, (*call).lines},

	{"GET /v1/openapi.yaml", Anyone, (*call).describe},
	{"GET /health", Anyone, (*call).health},
	{"GET /metrics", Readers, inTurn((*call).metrics)},

	{"POST /claim", Agents, (*call).safeAgentClaim},
	{"POST /claim/test", Agents, (*call).safeAgentClaim},
	{"POST /settle/{request_id}", Agents, (*call).safeAgentSettle},
	{"GET /audit", Readers, inTurn((*call).safeAgentAudit)},
	{"POST /sweep", Readers, inTurn((*call).safeAgentSweep)},
}

func (s *Server) mountRoutes() {
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { s.fallback(w, r) })
	s.mount("POST "+api.QuestionRoute, Readers, (*call).question)
	s.mount("GET /internal/state", Readers, func(*call) error { // version 0.1 read a service's records by this route
		return api.Errorf("other_version", "the service is of a later version, and answers this in another way; upgrade this program")
	})
	for _, r := range routes {
		if s.tenant != nil && r.pattern == "GET /health" { // or it would tell anyone which logs there are
			r.access = Readers
		}
		s.mount(r.pattern, r.access, r.answer)
	}
}

func (c *call) describe() error { return c.text(openAPI, nil) }
