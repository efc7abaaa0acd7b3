GOLANGCI_LINT := bin/tools/golangci-lint-v2.15.0
SQLC          := bin/tools/sqlc-v1.31.1
TEMPL         := bin/tools/templ-v0.3.1118

.PHONY: build dev test lint generate bench schemathesis conformance

build:
	go build -o bin/headgate ./cmd/headgate

# Other flags go by variable: HEADGATE_LISTEN=127.0.0.1:0 make dev
dev: build
	@exec bin/headgate dev --demo

test:
	RAPID_SEED=$${RAPID_SEED:-1} go test -race -count=1 -timeout=24m -parallel=4 ./...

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

conformance:
	go test -count=1 -timeout=30m -v -run=AsDebeziumDoes ./integration -conformance

schemathesis:
	go test -tags=schemathesis -count=1 -timeout=30m -v -run=Schemathesis ./integration

bench:
	go test -run='^$$' -bench=. -benchtime=1x -timeout=20m ./integration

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
