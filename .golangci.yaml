version: "2"

run:
  build-tags: [schemathesis, fixtures, consumers]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/headgate-cdc/headgate]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - gosec
    - intrange
    - misspell
    - modernize
    - noctx
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gosec]}
  settings:
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # sizes and counts are bounded where they enter
        - G204 # localstack exists to run programs,
        - G304 # and to read the folder that it is given
    nolintlint:
      require-explanation: true
    depguard:
      rules:
        definitions-use-no-driver:
          files: ["**/tenants/*.go", "**/connectors/*.go", "**/debezium/*.go", "**/dataplane/event/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/dustin/go-humanize
            - github.com/magiconair/properties
            - github.com/tidwall/gjson
            - github.com/headgate-cdc/headgate/connectors
            - github.com/headgate-cdc/headgate/internal/lib/expression
            - github.com/headgate-cdc/headgate/internal/lib/field
            - github.com/headgate-cdc/headgate/tenants
          deny:
            - {pkg: database/sql, desc: definitions do no I/O}
            - {pkg: net/http, desc: definitions do no I/O}
        engine-stands-alone:
          files: ["**/dataplane/*/*.go", "**/dataplane/source/**/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/internal/store, desc: the engine runs without the control database}
            - {pkg: github.com/headgate-cdc/headgate/dataplane$, desc: the worker uses the engine and not the reverse}
            - {pkg: go.temporal.io, desc: the engine runs without Temporal}
            - {pkg: github.com/labstack/echo, desc: the engine serves no HTTP}
        format-knows-no-wire:
          files: ["**/dataplane/format/*.go", "**/dataplane/transform/*.go", "**/dataplane/schema/*.go", "**/dataplane/avro/*.go", "**/dataplane/verify/*.go"]
          deny:
            - {pkg: github.com/jackc, desc: a format sees only events}
            - {pkg: github.com/headgate-cdc/headgate/dataplane/source/postgres/replication, desc: a format sees only events}
        data-plane-outlives-control-plane:
          files: ["**/dataplane/*.go", "**/dataplane/**/*.go", "**/internal/store/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/controlplane, desc: streams go on while the control plane is down}
            - {pkg: github.com/headgate-cdc/headgate/workflows, desc: streams go on while Temporal is down}
        fixtures-are-for-tests:
          files: ["!$test"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/internal/fixture, desc: it reads the checkout}
        checker-shares-no-code:
          files: ["**/chaos/checker/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate, desc: a mistake that both made would not show}
        front-ends-go-through-use-cases:
          files: ["**/web/*.go", "**/web/**/*.go", "**/controlplane/*/*.go", "**/client/*.go", "**/internal/cli/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/internal/store, desc: call a use case of controlplane}
