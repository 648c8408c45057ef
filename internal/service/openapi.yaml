openapi: 3.0.3
info:
  title: Counterfoil
  version: "1"
  description: |
    Claim an action before it runs, and settle it afterwards. Act only on a 200
    from `POST /v1/claims` whose `status` is `PROCEED`.

    Requests are JSON in UTF-8 or UTF-16, of at most 24 MiB. Names match by exact
    case. A duplicate, unknown or null member is refused; only `args` and `result`
    may be null. Replies may gain members. No error reply has a `status` member.

    `x-role` is the least that a call needs. `agent`: an agent's token, for that
    agent's actions, or an operator's. `reader`: any token, and an agent's sees only
    its own. `auditor`: an auditor's or an operator's. `operator`: an operator's.

    A service of many logs has all of these paths under `/logs/NAME`, for each log
    and with that log's tokens. `/health` needs a token there too, and a name that
    has no log answers as a log does to a wrong token. At its root it has only
    this file, and `/health` and `/metrics` for the process.
  license: {name: Apache-2.0}
security: [{bearer: []}, {basic: []}]
paths:
  /v1/claims:
    post:
      operationId: claim
      summary: Ask whether to act
      description: |
        Send a new random `secret` with each call. If the reply is lost, or is a
        429, 502, 503 or 504, send the same request again: it gets the same PROCEED
        while the claim is pending.
      x-role: agent
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}}
      responses:
        "200": {description: PROCEED, content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
        "409":
          description: SKIP, PENDING, UNKNOWN, CONFLICT or DENIED. Do not act.
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/claims/{claim}/outcome:
    parameters: [{$ref: "#/components/parameters/claim"}]
    post:
      operationId: settle
      summary: Record what came of a claim
      description: Sending it twice is harmless. A late or contradicting outcome is recorded too, so read `state`.
      x-role: agent
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
      responses: &action
        "200": {description: The action as it stands, content: {application/json: {schema: {$ref: "#/components/schemas/Action"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/claims/{claim}/dispatch:
    parameters: [{$ref: "#/components/parameters/claim"}]
    post:
      operationId: dispatch
      summary: Record a signed payment before it is sent
      x-role: agent
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Dispatch"}}}}
      responses: *action
  /v1/actions:
    get:
      operationId: listActions
      summary: List actions, newest first
      x-role: reader
      parameters:
        - {name: state, in: query, schema: {type: array, items: {$ref: "#/components/schemas/State"}}}
        - {$ref: "#/components/parameters/agent"}
        - {name: action_type, in: query, schema: {type: string}}
        - {name: scope, in: query, schema: {type: string}}
        - {name: id, in: query, schema: {type: string}}
        - {name: task, in: query, schema: {type: string}}
        - {name: payee, in: query, schema: {type: string}}
        - {name: provider_id, in: query, schema: {type: string}}
        - {name: since, in: query, description: First claimed at or after this date or time, schema: {type: string}}
        - {name: until, in: query, description: First claimed before this date or time, schema: {type: string}}
        - {name: before, in: query, description: The `next` of the page before, schema: {type: integer, minimum: 1}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [actions]
                properties:
                  actions: {type: array, items: {$ref: "#/components/schemas/Action"}}
                  next: {type: integer, description: Absent on the last page}
        default: {$ref: "#/components/responses/Error"}
  /v1/actions/{ref}:
    parameters: [{$ref: "#/components/parameters/ref"}]
    get:
      operationId: getAction
      summary: Read an action
      x-role: reader
      responses: *action
  /v1/actions/{ref}/receipts:
    parameters: [{$ref: "#/components/parameters/ref"}]
    get:
      operationId: getReceipts
      summary: Read the receipts about an action, in order
      x-role: reader
      responses:
        "200":
          description: The receipts
          content:
            application/json:
              schema:
                type: object
                required: [receipts]
                properties: {receipts: {type: array, items: {$ref: "#/components/schemas/Receipt"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/actions/{ref}/bodies/{digest}:
    parameters:
      - {$ref: "#/components/parameters/ref"}
      - {name: digest, in: path, required: true, schema: {$ref: "#/components/schemas/Hash"}}
    get:
      operationId: getBody
      summary: Read arguments, a result or a reason
      description: The code `no_body` means that the log holds only the digest.
      x-role: reader
      responses: &bytes
        "200": {description: The bytes as stored, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/actions/{ref}/packet:
    parameters: [{$ref: "#/components/parameters/ref"}]
    get:
      operationId: prove
      summary: Download the evidence for one action, as a packet that verifies offline
      x-role: reader
      parameters: [{name: bodies, in: query, description: Include the arguments and the result, schema: {type: boolean}}]
      responses: *bytes
  /v1/actions/{ref}/delivery:
    parameters: [{$ref: "#/components/parameters/ref"}]
    post:
      operationId: deliver
      summary: Record that what was paid for has arrived
      x-role: agent
      requestBody: &followUp {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/FollowUp"}}}}
      responses: *action
  /v1/actions/{ref}/clearing:
    parameters: [{$ref: "#/components/parameters/ref"}]
    post:
      operationId: clear
      summary: Record that the funds have cleared
      x-role: agent
      requestBody: *followUp
      responses: *action
  /v1/actions/{ref}/finding:
    parameters: [{$ref: "#/components/parameters/ref"}]
    post:
      operationId: resolve
      summary: Say what really came of an action
      description: |
        Needs `status` (succeeded or failed), `reason`, and the `revision` of the
        action as you saw it. If that has changed, the code is `stale_finding`.
        A success keeps the id and the amount that the provider last showed, unless you give others.
        The reply has a `warning` if that id confirms another action too, or if one that you fail could still take effect.
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
      responses: *action
  /v1/actions/{ref}/reconcile:
    parameters: [{$ref: "#/components/parameters/ref"}]
    post:
      operationId: reconcile
      summary: Ask the provider about an action now
      description: The code `no_provider` means that the service has none to ask.
      x-role: operator
      responses:
        "200": {description: What came of it, content: {application/json: {schema: {$ref: "#/components/schemas/Reconciled"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/actions/{ref}/query:
    parameters: [{$ref: "#/components/parameters/ref"}]
    get:
      operationId: getQuery
      summary: Learn what to look for in the provider's records
      x-role: reader
      responses:
        "200":
          description: Match on the action_ref or on `first_key`
          content:
            application/json:
              schema:
                type: object
                required: [action, first_key, since]
                properties:
                  action: {$ref: "#/components/schemas/Action"}
                  first_key: {type: string}
                  since: {$ref: "#/components/schemas/Time"}
                  amount: {$ref: "#/components/schemas/Amount"}
        default: {$ref: "#/components/responses/Error"}
  /v1/actions/{ref}/evidence:
    parameters: [{$ref: "#/components/parameters/ref"}]
    post:
      operationId: weighEvidence
      summary: Have the reconciler judge what you found in the provider's records
      description: |
        An operator's evidence is recorded as a finding. An agent's is recorded as an outcome of
        its own attempt, if it is `matched` or `missing`. Do not retry unless `next` is `retry`.
      x-role: agent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [provider, revision]
              description: Give either `records` or `error`.
              properties:
                provider: {type: string}
                revision: {$ref: "#/components/schemas/Hash"}
                records: {type: array, items: {type: object}, description: "As `--exec` prints them, with amounts as strings"}
                time: {$ref: "#/components/schemas/Time"}
                error: {type: string, description: Why the records could not all be read}
                flight_time_ms: {type: integer, minimum: 0, default: 900000}
                lookup_lag_ms: {type: integer, minimum: 0, default: 60000}
                key_lifetime_ms: {type: integer, minimum: 0, default: 86400000}
                took_ms: {type: integer, minimum: 0, description: How long ago the lookup began}
                signs: {type: boolean, description: "For an agent that signs: record no outcome, but say in `due` which to send"}
      responses:
        "200": {description: What came of it, content: {application/json: {schema: {$ref: "#/components/schemas/Reconciled"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/find:
    post:
      operationId: find
      summary: Read the action that a claim would name, and claim nothing
      x-role: reader
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}}
      responses:
        "200":
          description: "`action` is null if there is none"
          content:
            application/json:
              schema:
                type: object
                required: [action]
                properties:
                  action: {nullable: true, allOf: [{$ref: "#/components/schemas/Action"}]}
                  trial: {type: boolean, description: The log is a trial log}
        default: {$ref: "#/components/responses/Error"}
  /v1/rails/{name}/amount:
    parameters: [{name: name, in: path, required: true, description: A built-in rail, schema: {type: string}}]
    post:
      operationId: spellAmount
      summary: Learn how a provider writes an amount
      description: It stores nothing. Stripe writes 5000 ISK as 500000.
      x-role: agent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [amount, currency]
              properties:
                amount: {type: string, description: In ISO 4217 minor units}
                currency: {type: string}
      responses:
        "200": {description: What to send, content: {application/json: {schema: {type: object, required: [amount], properties: {amount: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/rails/{name}/sort:
    parameters: [{name: name, in: path, required: true, description: A built-in rail, schema: {type: string}}]
    post:
      operationId: sortReply
      summary: Learn what a provider's reply proves
      description: It stores nothing. If no reply came, leave out `status`, `headers` and `body`.
      x-role: agent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                sends: {type: integer, minimum: 0, description: "This attempt's requests that can have arrived. Left out, several"}
                attempt: {type: integer}
                status: {type: integer}
                headers: {type: object, additionalProperties: {type: string}}
                body: {type: string}
      responses: &sorted
        "200": {description: What to settle with, content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tools/describe:
    post:
      operationId: describeTool
      summary: Learn how MCP rules treat a tool
      x-role: agent
      requestBody: &toolCall
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [rules, tool]
              description: "`agent_id`, `scope`, `context` and `mandate_id` stand where the tool's rule gives none."
              properties:
                rules: {type: string, description: "The text of a rules file, of at most 256 KiB, or `stripe`"}
                tool: {type: object, description: "As MCP lists it: `name`, `inputSchema` and any `annotations`"}
                arguments: {type: object}
                tools: {type: array, items: {type: string}, description: "For `describe`: the names of all the agent's tools. It then refuses one whose rule is misspelt"}
                agent_id: {type: string}
                scope: {type: string}
                context: {$ref: "#/components/schemas/Context"}
                mandate_id: {type: string}
                wait_ms: {type: integer, minimum: 0}
                lease_ms: {type: integer, minimum: 1}
                secret: {type: string}
                agent_signature: {$ref: "#/components/schemas/AgentSignature"}
                text: {type: string, description: "For sorting: the tool's reply"}
                is_error: {type: boolean}
      responses:
        "200":
          description: Its mode, and the schema to show the model
          content:
            application/json:
              schema:
                type: object
                required: [mode, input_schema]
                properties:
                  mode: {type: string, enum: [pass, always, once]}
                  input_schema: {type: object, additionalProperties: true}
        default: {$ref: "#/components/responses/Error"}
  /v1/tools/claim:
    post:
      operationId: claimTool
      summary: Claim a tool call by MCP rules
      description: On PROCEED, run the tool with the answer's `arguments`. Give the model any `note`.
      x-role: agent
      requestBody: *toolCall
      responses:
        "200": {description: PROCEED, content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
        "409": {description: Do not run it, content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tools/sort:
    post:
      operationId: sortTool
      summary: Learn what a tool's reply proves, by MCP rules
      x-role: agent
      requestBody: *toolCall
      responses: *sorted
  /v1/webhooks/stripe:
    post:
      operationId: stripeEvent
      summary: Take one of Stripe's events
      description: It only sets off a lookup. Without `STRIPE_WEBHOOK_SECRET` the route is a 404.
      security: []
      parameters: [{name: Stripe-Signature, in: header, required: true, schema: {type: string}}]
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: It has been followed up}
        "400": {description: Its signature is wrong or old, content: {text/plain: {schema: {type: string}}}}
        "503": {description: The lookup failed; send it again, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/receipts:
    post:
      operationId: append
      summary: Have the log sign a draft
      description: |
        An agent may send an outcome, dispatch, delivery or clearing of its own
        action. An operator may also send a finding, mandate, control, approval,
        cosignature or anchor. The log fills in `v`, `seq`, `prev`, `time` and `actor`.
      x-role: agent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [receipt]
              properties:
                receipt: {type: object, required: [kind], description: The members of a Receipt}
                bodies: {type: array, items: {type: string, format: byte}, description: Those whose digests the draft holds}
      responses:
        "200":
          description: It is recorded. `receipt` is absent if the log already held the same fact.
          content:
            application/json:
              schema:
                type: object
                properties:
                  receipt: {$ref: "#/components/schemas/Receipt"}
                  action: {$ref: "#/components/schemas/Action"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: getLines
      summary: Read a range of the export's lines, to follow the log
      x-role: auditor
      parameters:
        - {name: from, in: query, required: true, schema: {type: integer, minimum: 0}}
        - {name: to, in: query, required: true, description: Left out of the range; at most the log's size, schema: {type: integer, minimum: 0}}
      responses: &lines
        "200": {description: JSON Lines, content: {application/jsonl: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/mandates:
    get:
      operationId: listMandates
      summary: List mandates, with what is spent, held and left
      x-role: reader
      parameters: [{$ref: "#/components/parameters/agent"}]
      responses:
        "200":
          description: The accounts
          content:
            application/json:
              schema:
                type: object
                required: [mandates]
                properties: {mandates: {type: array, items: {$ref: "#/components/schemas/Account"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: issueMandate
      summary: Issue a mandate; or, as an agent, a child of your own
      description: >
        An agent's token needs `parent`, a mandate of its own with `may_delegate`. With no `id`, the same
        `parent`, `agent_id` and `task` name the same child, so a retry gives no second allowance.
      x-role: agent
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: true, description: "The terms, as in docs/spec/format.md and docs/spec/version-2.md. `id` and `version` may be left out"}
      responses:
        "200": {description: The account, content: {application/json: {schema: {$ref: "#/components/schemas/Account"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/mandates/revoke:
    post:
      operationId: revokeMandate
      summary: End a mandate and all below it. An agent may end those that it issued
      x-role: agent
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [id], properties: {id: {type: string}, reason: {type: string}}}
      responses:
        "200": {description: The account, content: {application/json: {schema: {$ref: "#/components/schemas/Account"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/mandate:
    get:
      operationId: getMandate
      summary: Read one mandate, with what is spent, held and left
      x-role: reader
      parameters: [{name: id, in: query, required: true, schema: {type: string}}]
      responses:
        "200": {description: The account, content: {application/json: {schema: {$ref: "#/components/schemas/Account"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/requests:
    get:
      operationId: listRequests
      summary: List the claims that wait for approval, oldest first
      x-role: reader
      parameters: [{$ref: "#/components/parameters/agent"}]
      responses:
        "200":
          description: The requests
          content:
            application/json:
              schema:
                type: object
                required: [requests]
                properties: {requests: {type: array, items: {$ref: "#/components/schemas/Request"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/ledger:
    get:
      operationId: getLedger
      summary: Read what a task has already done, also in words for a model
      x-role: reader
      parameters:
        - {name: task, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/agent"}
      responses:
        "200": {description: The ledger, content: {application/json: {schema: {$ref: "#/components/schemas/Ledger"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/track-record:
    get:
      operationId: getTrackRecord
      summary: Read an agent's track record
      x-role: reader
      parameters: [{$ref: "#/components/parameters/agent"}]
      responses:
        "200": {description: The track record, content: {application/json: {schema: {$ref: "#/components/schemas/TrackRecord"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/export:
    get:
      operationId: export
      summary: Download the log, ending with a checkpoint
      x-role: auditor
      parameters:
        - name: since
          in: query
          description: An earlier checkpoint, as a signed note or an export's last line. The receipts that it covers are left out.
          schema: {type: string}
      responses: *lines
  /v1/checkpoint:
    get:
      operationId: getCheckpoint
      summary: Get the log's name, size and root as a signed C2SP note
      x-role: auditor
      responses: &text
        "200": {description: Text, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/key:
    get:
      operationId: getKey
      summary: Get the log's first public key, as one C2SP verifier-key line
      x-role: reader
      responses: *text
  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: Get this file
      security: []
      responses: *text
  /metrics:
    get:
      operationId: getMetrics
      summary: Get Prometheus metrics
      description: Under `--open` it needs no token.
      x-role: auditor
      responses:
        "200": {description: The metrics, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Detail"}
  /health:
    get:
      operationId: getHealth
      summary: Ask whether the log can be read and can sign
      security: []
      responses:
        "200":
          description: It can
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {type: string, enum: [ok]}}}
        default: {$ref: "#/components/responses/Detail"}
  /claim:
    post: &safeAgentClaim
      tags: [SafeAgent]
      summary: Claim by request_id and action, or by a tuple
      x-role: agent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                request_id: {type: string}
                action: {type: string}
                agent_id: {type: string}
                action_type: {type: string}
                scope: {type: string}
                timestamp: {type: string}
      responses:
        "200":
          description: Only a claim by request_id is ever PENDING here; a tuple gets a 409.
          content:
            application/json:
              schema:
                type: object
                required: [status, request_id]
                properties:
                  status: {type: string, enum: [PROCEED, SKIP, PENDING]}
                  request_id: {type: string}
                  action_ref: {$ref: "#/components/schemas/Hash"}
                  idempotency_key: {type: string}
                  settlement_token: {type: string, description: "With PROCEED, the claim id"}
                  existing: {nullable: true, description: "With SKIP, the recorded result"}
        default: {$ref: "#/components/responses/Detail"}
  /claim/test:
    post: *safeAgentClaim
  /settle/{request_id}:
    post:
      tags: [SafeAgent]
      summary: Record a success
      x-role: agent
      parameters:
        - {name: request_id, in: path, required: true, schema: {type: string}}
        - {name: X-SafeAgent-Settlement-Token, in: header, schema: {type: string}, description: Names the attempt; the default is the latest}
      requestBody: {content: {application/json: {schema: {type: object, properties: {result: {nullable: true}}}}}}
      responses:
        "200":
          description: It is recorded
          content:
            application/json:
              schema:
                type: object
                required: [status, request_id]
                properties:
                  status: {type: string, enum: [committed, already_committed]}
                  request_id: {type: string}
        default: {$ref: "#/components/responses/Detail"}
  /audit:
    get:
      tags: [SafeAgent]
      summary: List actions that have not failed, newest first
      x-role: reader
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {name: action, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {type: string, enum: [PENDING, COMMITTED]}}
        - {name: from_ts, in: query, schema: {type: number}}
        - {name: to_ts, in: query, schema: {type: number}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [items, total, limit, offset]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [request_id, action, status, result, claimed_at, committed_at, agent_id]
                      properties:
                        request_id: {type: string}
                        action: {type: string}
                        status: {type: string, enum: [PENDING, COMMITTED]}
                        result: {nullable: true}
                        claimed_at: {type: number}
                        committed_at: {type: number, nullable: true}
                        agent_id: {type: string}
                  total: {type: integer}
                  limit: {type: integer}
                  offset: {type: integer}
        default: {$ref: "#/components/responses/Detail"}
  /sweep:
    post:
      tags: [SafeAgent]
      summary: Count the actions whose outcome is not known; it frees none
      x-role: reader
      responses:
        "200":
          description: The count
          content:
            application/json:
              schema:
                type: object
                required: [swept, stale_pending, requires_reconciliation, action]
                properties:
                  swept: {type: integer, enum: [0]}
                  stale_pending: {type: integer}
                  requires_reconciliation: {type: integer}
                  action: {type: string, enum: [none]}
        default: {$ref: "#/components/responses/Detail"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password.}
  parameters:
    claim: {name: claim, in: path, required: true, description: The `claim` of a PROCEED, schema: {$ref: "#/components/schemas/Hash"}}
    ref: {name: ref, in: path, required: true, description: An action_ref, schema: {$ref: "#/components/schemas/Hash"}}
    agent: {name: agent_id, in: query, description: An agent's token implies its own, schema: {type: string}}
  responses:
    Error:
      description: |
        400 bad input; 401 no valid token; 403 not allowed; 404 no such thing, or
        another agent's; 405; 413 too large; 422 a rule of the log refuses it; 429
        too many calls; 500 a fault of the log; 503 stopping, so try again.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [error]
            properties:
              error:
                type: object
                additionalProperties: false
                required: [code, message]
                properties: {code: {type: string}, message: {type: string}}
    Detail:
      description: An error in SafeAgent's shape. Bad input is a 422, and a claim that may not proceed a 409.
      content:
        application/json:
          schema: {type: object, additionalProperties: false, required: [detail], properties: {detail: {type: string}}}
  schemas:
    Hash: {type: string, pattern: "^[0-9a-f]{64}$"}
    Amount: {type: string, pattern: "^(0|[1-9][0-9]*)$", description: Whole minor units}
    Time: {type: string, format: date-time}
    State: {type: string, enum: [pending, succeeded, failed, unknown, disputed]}
    Claim:
      type: object
      additionalProperties: false
      required: [action_type, scope]
      description: The members from `agent_id` to `reverses` make two calls the same action.
      properties:
        agent_id: {type: string, description: Needed unless the token is an agent's}
        action_type: {type: string}
        scope: {type: string, description: The thing acted on}
        id: {type: string, minLength: 1, description: The caller's own name for the action}
        args: {nullable: true, description: "Any JSON, up to 16 MiB and 200 levels, with no integer beyond 2^53-1"}
        args_digest: {$ref: "#/components/schemas/Hash"}
        payment: {$ref: "#/components/schemas/Payment"}
        reverses:
          description: The action that this one undoes, by its action_ref or provider id
          anyOf: [{$ref: "#/components/schemas/Hash"}, {type: string}]
        context: {$ref: "#/components/schemas/Context"}
        reason: {type: string}
        mandate_id: {type: string, description: "The mandate to draw on, where several cover the action"}
        admission: {type: string, description: "An issuer's verdict, as a compact JWS"}
        wait_ms:
          type: integer
          minimum: 0
          description: How long to wait while it is PENDING or awaits approval. The service waits 30 s at most; ask again for more.
        lease_ms: {type: integer, minimum: 1, default: 300000, description: The time allowed for sending}
        repeat_after_ms: {type: integer, minimum: 0, description: The same intent is a new action once this long has passed since a caller was first given its success}
        tagged: {type: boolean, description: The provider's record will carry the action_ref and the first key}
        timestamp: {type: string, description: To get the same action_ref as another implementation}
        secret: {type: string, description: "Random for each call, and the same when that call is sent again"}
        actor: {type: string, description: Recorded after the token's name}
        agent_signature: {$ref: "#/components/schemas/AgentSignature"}
    AgentSignature:
      type: object
      additionalProperties: false
      required: [key, sig, log]
      description: The agent's own, as docs/spec/version-2.md defines it. Sign a claim for attempt 1; if that is not the one due, the answer has the code `sign_again`.
      properties:
        key: {$ref: "#/components/schemas/Hash"}
        sig: {type: string, format: byte}
        log: {type: string, description: "The log's first name: what precedes the first + in /v1/key"}
        named: {type: boolean, description: The signature covers the claim's mandate_id}
    Payment:
      type: object
      additionalProperties: false
      required: [amount, currency]
      properties:
        amount: {$ref: "#/components/schemas/Amount"}
        currency: {type: string}
        provider: {type: string}
        payee: {type: string}
        payer: {type: string}
        up_to: {type: boolean, description: A mandate may clamp the amount; pay what the answer says}
    Context:
      type: object
      additionalProperties: false
      properties:
        task: {type: string}
        step: {type: string}
        event: {type: string}
        inputs_digest: {$ref: "#/components/schemas/Hash"}
        tool: {type: string}
        tool_version: {type: string}
        operation: {type: string}
        policy_id: {type: string}
        policy_version: {type: string}
    Answer:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [PROCEED, SKIP, PENDING, UNKNOWN, CONFLICT, DENIED]}
        action_ref: {$ref: "#/components/schemas/Hash"}
        idempotency_key: {type: string}
        first_key: {type: string, description: "The first attempt's key, which tags the payment in the provider's metadata"}
        claim: {$ref: "#/components/schemas/Hash"}
        attempt: {type: integer}
        amount: {$ref: "#/components/schemas/Amount"}
        expires: {$ref: "#/components/schemas/Time"}
        result_base64: {type: string, format: byte, description: "With SKIP, the recorded result, byte for byte"}
        result: {nullable: true, description: "The same as a value, if it is JSON or text of at most 1 MiB"}
        result_digest: {$ref: "#/components/schemas/Hash"}
        result_omitted: {type: boolean, description: The log has only the result's digest}
        provider_id: {type: string}
        confirmed: {$ref: "#/components/schemas/Confirmed"}
        settled: {$ref: "#/components/schemas/Time"}
        reversed_amount: {type: string, description: "In a SKIP, how much of the payment has since been given back"}
        reversed_by: {type: array, items: {$ref: "#/components/schemas/Hash"}, description: "In a SKIP, the actions that have undone it or are undoing it"}
        code: {type: string, description: "Why it may not proceed, such as awaiting_approval"}
        reason: {type: string}
        fields: {type: array, items: {type: string}, description: "Those that differ, in a CONFLICT"}
        arguments: {type: object, additionalProperties: true, description: "For a tool call, what to run it with"}
        note: {type: string, description: "For a tool call, words for the model"}
        blocked_by: {$ref: "#/components/schemas/Hash"}
        limit:
          type: object
          required: [mandate_id, name]
          properties: {mandate_id: {type: string}, name: {type: string}, left: {type: string}}
        request: {$ref: "#/components/schemas/Hash"}
        would: {type: string, enum: [SKIP, PENDING, UNKNOWN, CONFLICT, DENIED], description: "With PROCEED from a trial log, what a real one would have answered"}
        trial: {type: boolean, description: The log is a trial log}
        to_sign: {$ref: "#/components/schemas/Intent"}
    Outcome:
      type: object
      additionalProperties: false
      required: [status]
      description: Give at most one of `result`, `result_base64` and `result_digest`.
      properties:
        status: {type: string, enum: [succeeded, failed, declined, unknown]}
        result: {nullable: true, description: Any JSON. Its text is stored as it was sent.}
        result_base64: {type: string, format: byte}
        result_digest: {$ref: "#/components/schemas/Hash"}
        provider_id: {type: string}
        confirmed: {$ref: "#/components/schemas/Confirmed"}
        code: {type: string, description: "A short cause, signed in clear"}
        reason: {type: string, description: "Free text, kept beside the chain"}
        revision: {$ref: "#/components/schemas/Hash"}
        actor: {type: string}
        agent_signature: {$ref: "#/components/schemas/AgentSignature"}
    Confirmed:
      type: object
      additionalProperties: false
      properties:
        amount: {$ref: "#/components/schemas/Amount"}
        currency: {type: string}
        payee: {type: string}
        converted_amount: {$ref: "#/components/schemas/Amount"}
        converted_currency: {type: string}
        fee: {$ref: "#/components/schemas/Amount"}
        time: {$ref: "#/components/schemas/Time"}
        payment_hash: {type: string}
    Dispatch:
      type: object
      additionalProperties: false
      description: Give either `id` and `body_base64`, or `x402`.
      properties:
        id: {type: string, description: "By which the provider will know it, such as a nonce"}
        body_base64: {type: string, format: byte, description: The signed payment}
        x402: {type: string, description: "An x402 payment header, which is checked against the intent"}
        x402_demand: {type: object, description: "The body of the seller's 402, which version 1 needs"}
        expires: {$ref: "#/components/schemas/Time"}
        actor: {type: string}
    FollowUp:
      type: object
      additionalProperties: false
      description: Only a clearing takes `provider_id` and `confirmed`.
      properties:
        order_id: {type: string}
        delivery_id: {type: string}
        provider_id: {type: string}
        confirmed: {$ref: "#/components/schemas/Confirmed"}
        reason: {type: string}
        actor: {type: string}
    Intent:
      type: object
      required: [agent_id, action_type, scope]
      properties:
        agent_id: {type: string}
        action_type: {type: string}
        scope: {type: string}
        id: {type: string}
        args_digest: {$ref: "#/components/schemas/Hash"}
        payment: {$ref: "#/components/schemas/Payment"}
        reverses: {$ref: "#/components/schemas/Hash"}
    Grant:
      type: object
      required: [mandate_id, version, reason]
      properties:
        mandate_id: {type: string}
        version: {type: integer}
        reason: {type: string}
        amount: {$ref: "#/components/schemas/Amount"}
        tier: {type: integer}
        approval: {$ref: "#/components/schemas/Hash"}
        other_approvals: {type: array, items: {$ref: "#/components/schemas/Hash"}}
        ancestors:
          type: array
          items: {type: object, required: [mandate_id, version], properties: {mandate_id: {type: string}, version: {type: integer}}}
    Action:
      type: object
      required: [action_ref, state, intent, seq, created, revision, updated, attempt, claim, expires, idempotency_key]
      properties:
        warning: {type: string, description: Only in the reply to a finding}
        action_ref: {$ref: "#/components/schemas/Hash"}
        state: {$ref: "#/components/schemas/State"}
        intent: {$ref: "#/components/schemas/Intent"}
        seq: {type: integer}
        created: {$ref: "#/components/schemas/Time"}
        revision: {$ref: "#/components/schemas/Hash"}
        updated: {$ref: "#/components/schemas/Time"}
        attempt: {type: integer}
        claim: {$ref: "#/components/schemas/Hash"}
        expires: {$ref: "#/components/schemas/Time"}
        idempotency_key: {type: string}
        task: {type: string}
        tagged: {type: boolean}
        grant: {$ref: "#/components/schemas/Grant"}
        dispatch:
          type: object
          required: [id, digest]
          properties: {id: {type: string}, digest: {$ref: "#/components/schemas/Hash"}, expires: {$ref: "#/components/schemas/Time"}}
        since: {$ref: "#/components/schemas/Time"}
        provider_id: {type: string}
        confirmed: {$ref: "#/components/schemas/Confirmed"}
        result_digest: {$ref: "#/components/schemas/Hash"}
        result_omitted: {type: boolean}
        code: {type: string}
        matched: {type: boolean}
        cosigners: {type: array, items: {$ref: "#/components/schemas/Hash"}}
        delivered: {$ref: "#/components/schemas/Time"}
        cleared: {$ref: "#/components/schemas/Time"}
        order_id: {type: string}
        delivery_id: {type: string}
        reversed_by: {type: array, items: {$ref: "#/components/schemas/Hash"}}
        erased: {$ref: "#/components/schemas/Time"}
        replays: {type: integer}
        refusals: {type: integer}
        claim_key: {$ref: "#/components/schemas/Hash"}
        outcome_key: {$ref: "#/components/schemas/Hash"}
        reruns: {type: integer, description: "In a trial log, how often it ran where a real one would have stopped it"}
    Receipt:
      type: object
      additionalProperties: true
      required: [v, kind, seq, prev, time]
      description: docs/spec/format.md gives the members of each kind.
      properties:
        v: {type: integer}
        kind: {type: string}
        seq: {type: integer}
        prev: {$ref: "#/components/schemas/Hash"}
        time: {$ref: "#/components/schemas/Time"}
        actor: {type: string}
        action_ref: {$ref: "#/components/schemas/Hash"}
    Account:
      type: object
      required: [mandate, seq, spent, held, uses, open]
      properties:
        mandate:
          type: object
          additionalProperties: true
          required: [id, version, agent_id]
          description: docs/spec/format.md gives its limits.
          properties: {id: {type: string}, version: {type: integer}, agent_id: {type: string}}
        seq: {type: integer}
        owner: {$ref: "#/components/schemas/Hash"}
        revoked: {type: boolean}
        spent: {$ref: "#/components/schemas/Amount"}
        held: {$ref: "#/components/schemas/Amount"}
        left: {type: string, description: Absent without a budget; below zero if more was paid than authorized}
        uses: {type: integer}
        open: {type: integer}
        period_used: {$ref: "#/components/schemas/Amount"}
        period_uses: {type: integer}
        budget: {$ref: "#/components/schemas/Amount"}
        limits: {type: object, additionalProperties: true, description: "For one mandate: its limits at the tier that the agent has earned"}
        by_agent: {type: string, description: "The agent that issued it, if no operator did"}
        ended_by: {type: string, description: The nearest ancestor that is revoked or has expired}
        token: {type: string, description: "When a child starts a sub-agent: that sub-agent's token, shown once"}
    Request:
      type: object
      required: [request, fingerprint, seq, time, intent, grant, state]
      properties:
        request: {$ref: "#/components/schemas/Hash"}
        fingerprint: {$ref: "#/components/schemas/Hash"}
        seq: {type: integer}
        time: {$ref: "#/components/schemas/Time"}
        intent: {$ref: "#/components/schemas/Intent"}
        grant: {$ref: "#/components/schemas/Grant"}
        state: {type: string, enum: [pending, approved, rejected]}
        approval: {$ref: "#/components/schemas/Hash"}
        approval_seq: {type: integer}
        approver: {$ref: "#/components/schemas/Hash"}
        expires: {$ref: "#/components/schemas/Time"}
        blocked_by: {$ref: "#/components/schemas/Hash"}
        quorum:
          type: object
          required: [mandates, missing]
          description: Present where several approvals, or an ancestor's, are needed
          properties:
            mandates: {type: array, items: {type: string}}
            missing: {type: integer}
            approvals:
              type: array
              items:
                type: object
                properties: {approval: {$ref: "#/components/schemas/Hash"}, approver: {$ref: "#/components/schemas/Hash"}, expires: {$ref: "#/components/schemas/Time"}}
    Reconciled:
      type: object
      required: [action, verdict, recorded, next]
      properties:
        action: {$ref: "#/components/schemas/Action"}
        verdict: {type: string, enum: [matched, missing, mismatched, unknown]}
        code: {type: string}
        reason: {type: string}
        provider: {type: string}
        provider_id: {type: string}
        provider_status: {type: string}
        recorded: {type: boolean, description: A finding was signed}
        due: {type: string, enum: [succeeded, failed], description: "With `signs`, the outcome to send for the action's `claim`; a failure has the code `missing`"}
        next: {type: string, enum: [replay, retry, wait, stop]}
    Ledger:
      type: object
      description: The task's latest 200 actions and up to 200 older open ones. Each list is oldest first.
      required: [task, text, done, open, failed, reversed, more]
      properties:
        task: {type: string}
        text: {type: string, description: The whole ledger in words}
        done: {type: array, items: {$ref: "#/components/schemas/LedgerEntry"}}
        open: {type: array, description: "Pending, unknown or disputed", items: {$ref: "#/components/schemas/LedgerEntry"}}
        failed: {type: array, items: {$ref: "#/components/schemas/LedgerEntry"}}
        reversed: {type: array, description: "Succeeded, and then undone in full", items: {$ref: "#/components/schemas/LedgerEntry"}}
        more: {type: boolean, description: Older actions were left out}
    LedgerEntry:
      type: object
      required: [action_ref, state, agent_id, action_type, scope, created, text]
      properties:
        action_ref: {$ref: "#/components/schemas/Hash"}
        state: {type: string, enum: [pending, succeeded, failed, unknown, disputed]}
        agent_id: {type: string}
        action_type: {type: string}
        scope: {type: string}
        id: {type: string}
        amount: {$ref: "#/components/schemas/Amount"}
        currency: {type: string}
        payee: {type: string}
        provider_id: {type: string}
        reverses: {$ref: "#/components/schemas/Hash"}
        reversed_amount: {$ref: "#/components/schemas/Amount"}
        created: {type: string, format: date-time}
        text: {type: string, description: The entry in words}
    TrackRecord:
      type: object
      required: [agent_id, score, actions, succeeded, failed, disputes, replays]
      properties:
        agent_id: {type: string}
        score: {type: integer}
        actions: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
        disputes: {type: integer}
        replays: {type: integer}
        frozen: {type: boolean}
        signs: {type: boolean, description: Its claims and outcomes must be signed by one of its keys}
        keys: {type: array, items: {$ref: "#/components/schemas/Hash"}}
        started_by: {type: string}
        totals:
          type: array
          items:
            type: object
            properties:
              currency: {type: string}
              spent: {$ref: "#/components/schemas/Amount"}
              prevented: {$ref: "#/components/schemas/Amount"}
              vouched: {$ref: "#/components/schemas/Amount"}
              disputed: {$ref: "#/components/schemas/Amount"}
              scale: {$ref: "#/components/schemas/Amount"}
              score: {type: integer}
