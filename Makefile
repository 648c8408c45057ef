# Pinned tools live outside the checkout, so that every clone shares them.
COUNTERFOIL_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/counterfoil/tools
LINT_VERSION := 2.12.2
LINT := $(COUNTERFOIL_TOOLS)/golangci-lint-$(LINT_VERSION)
# Narrows test and lint: make lint PACKAGES=./keys/...
PACKAGES ?= ./...
# More flags for test: make test TESTFLAGS='-v -run Claim'
TESTFLAGS ?=
# For torture: which faults it picks, and how long it fuzzes each parser.
SEED ?= 1
FUZZTIME ?= 10s

# For dist: where it writes, and what it builds, such as "linux/amd64 python npm". The default is all.
DIST ?= dist
TARGETS ?=

.PHONY: build test lint demo bench fixtures torture dist promises keep

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/...

# Half of a first run is compiling, so only the standard library is inlined and has debug information.
# The flags are in GOFLAGS because some tests build the programs. Many tests wait, so more packages run
# than there are cores. Vetting is left to lint, and what -short skips to .ci/run or TESTFLAGS=-short=false.
test:
	CGO_ENABLED=0 GOFLAGS="$(GOFLAGS) -trimpath -ldflags=-s '-gcflags=all=-l -dwarf=false' -gcflags=std=" \
		go test -vet=off -short -p $$(($$(getconf _NPROCESSORS_ONLN) + 2)) $(TESTFLAGS) $(PACKAGES)

lint:
	@test -x "$(LINT)" || sh .ci/install-linter.sh $(LINT_VERSION) "$(LINT)"
	"$(LINT)" run --build-tags torture $(PACKAGES)

demo: build
	PATH="$(CURDIR)/bin:$$PATH" go run ./internal/tools/demo
	PATH="$(CURDIR)/bin:$$PATH" sh internal/tools/demo/demo.sh

bench:
	go -C internal/tools/bench run . $(BENCH)

fixtures:
	go test ./fixtures -update

torture:
	go test -tags torture -count=1 -timeout 2h -v ./internal/test/torture -long -seed $(SEED) | sh internal/test/torture/brief.sh
	go test -count=1 -timeout 2h -v ./internal/test/simulation -faults 100000 -kills 100 -seed $(SEED) | sh internal/test/torture/brief.sh
	sh internal/test/torture/fuzz/each.sh $(FUZZTIME)

dist:
	go run ./internal/tools/dist -out "$(DIST)" $(TARGETS)

# docs/compatibility.md describes these two.
promises:
	test -d clients/typescript/node_modules || npm --prefix clients/typescript ci --ignore-scripts
	COUNTERFOIL_RECORD_PROMISES=1 go test -count=1 -run 'TestPromised|TestPrograms/Promised' ./internal/test/release ./cmd/...

keep:
	@test -n "$(VERSION)" || { echo "name the version: make keep VERSION=v1.2.3" >&2; exit 2; }
	go test -count=1 ./internal/test/release -run TestPrograms/Kept -keep "$(VERSION)" $(if $(filter yes,$(OVERWRITE)),-overwrite)
