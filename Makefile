# Pinned tools live outside the checkout, so that every clone shares them.
COUNTERFOIL_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/counterfoil/tools
LINT_VERSION := 2.12.2
LINT := $(COUNTERFOIL_TOOLS)/golangci-lint-$(LINT_VERSION)
# Narrows test and lint: make lint PACKAGES=./keys/...
PACKAGES ?= ./...

.PHONY: build test lint demo bench fixtures

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/...

test:
	go test $(PACKAGES)

lint:
	@test -x "$(LINT)" || sh .ci/install-linter.sh $(LINT_VERSION) "$(LINT)"
	"$(LINT)" run $(PACKAGES)

demo: build
	PATH="$(CURDIR)/bin:$$PATH" sh internal/demo/demo.sh

bench:
	go run ./internal/bench

fixtures:
	go test ./fixtures -update
