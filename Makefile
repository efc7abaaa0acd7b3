GOLANGCI_LINT := bin/tools/golangci-lint-v2.15.0
SQLC          := bin/tools/sqlc-v1.31.1
TEMPL         := bin/tools/templ-v0.3.1118
GORELEASER    ?= bin/tools/goreleaser-2.11.2/bin/goreleaser

.PHONY: build dist dev check test chaos lint generate fixtures bench schemathesis conformance consumers

build:
	go build -o bin/headgate ./cmd/headgate

# A commit with a tag like v0.1.0 gives that version. Any other is marked as a development build.
dist: $(filter bin/tools/%,$(GORELEASER))
	$(GORELEASER) release --clean $(if $(shell git tag --points-at HEAD 'v*'),,--snapshot)

# Other flags go by variable: HEADGATE_LISTEN=127.0.0.1:0 make dev
dev: build
	@exec bin/headgate dev --demo

# The areas of integration, longest first, so that none is left to run alone at the end.
LONG_AREAS := $(addprefix ./integration/,postgres controlplane sources healing formats deploy)
AREAS       = $(LONG_AREAS) $(filter-out $(LONG_AREAS) ./integration/chaos,$(patsubst %/main_test.go,./%,$(wildcard integration/*/main_test.go)))
OTHERS      = $$(go list -f '{{.Dir}}' ./... | sed 's|^$(CURDIR)|.|' | grep -vxF $(addprefix -e ,$(AREAS) ./integration/chaos))
export RAPID_SEED ?= 1

# All tests that need no server. One outside the areas that needs a server skips itself under -short.
check:
	go test -short $(OTHERS)

# Two packages run at a time, with three tests each, which keeps two cores busy.
# The chaos suite comes last, to have the machine to itself.
test:
	GORACE=atexit_sleep_ms=0 go test -race -count=1 -timeout=40m -p=2 -parallel=3 $(AREAS) $(OTHERS)
	go test -count=1 ./integration/chaos

# CHAOS adds or overrides flags: make chaos CHAOS='-seed 7 -seeds 1 -transactions 0'
chaos:
	go test -count=1 -timeout=3h -v ./integration/chaos -parallel 5 -seeds 25 -faults 25 -sources 18,mysql,15,mariadb,14 -transactions 33000 $(CHAOS)
	go test -count=1 -run=AnIdleOneIsKept ./integration/postgres -idle 5m

lint: $(GOLANGCI_LINT) $(SQLC) $(TEMPL)
	go build ./...
	go vet ./...
	go mod tidy -diff
	$(SQLC) diff
	$(TEMPL) fmt -fail web
	$(TEMPL) generate -check -path web
	$(GOLANGCI_LINT) run

generate: $(SQLC) $(TEMPL)
	$(SQLC) generate
	$(TEMPL) fmt web
	$(TEMPL) generate -path web
	go test -count=1 ./cmd/headgate -run SettingsPage -update

# Once for each release: make fixtures RELEASE=0.1.0
fixtures:
	test -n "$(RELEASE)" -a ! -e internal/fixture/testdata/$(RELEASE)
	FIXTURES=$(RELEASE) go test -count=1 -tags=fixtures -run=WriteFixtures ./integration/deploy
	FIXTURES=$(RELEASE) go test -count=1 -run=TestStored ./dataplane/... ./internal/store/... ./workflows/...

conformance:
	go test -count=1 -timeout=30m -v -run=AsDebeziumDoes ./integration/formats -conformance

consumers:
	go test -tags=consumers -count=1 -timeout=30m -v -run=ConsumersStayRight ./integration/healing

schemathesis:
	go test -tags=schemathesis -count=1 -timeout=30m -v -run=Schemathesis ./integration/controlplane

# Each word of BENCH gets services of its own.
BENCH ?= Backlog|FirstCopy|IncrementalSnapshot Latency|Neighbour Density|HugeTransaction Tables|Fleet Healing|Repair MySQL
bench:
	$(foreach some,$(BENCH),go test -run='^$$' -bench='$(some)' -benchtime=1x -timeout=1h ./integration/bench $(BENCHFLAGS) &&) true

# A tool's file is named for its version, so a new version is installed when it is first needed.
define install
	CGO_ENABLED=0 GOBIN=$(abspath $(@D)) go install $(1)@$(lastword $(subst -, ,$@))
	mv $(@D)/$(notdir $(1)) $@
endef

$(GOLANGCI_LINT):
	$(call install,github.com/golangci/golangci-lint/v2/cmd/golangci-lint)

$(SQLC):
	$(call install,github.com/sqlc-dev/sqlc/cmd/sqlc)

$(TEMPL):
	$(call install,github.com/a-h/templ/cmd/templ)

bin/tools/goreleaser-%/bin/goreleaser:
	micromamba create --yes --quiet --prefix $(abspath bin/tools/goreleaser-$*) --override-channels --channel conda-forge goreleaser=$*
