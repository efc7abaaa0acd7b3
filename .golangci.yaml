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
    - gocognit
    - gocritic
    - gosec
    - intrange
    - lll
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
      - {path: _test\.go, linters: [gosec, gocognit]}
      - {path: integration/harness/, linters: [gosec]}
      # A struct tag cannot be broken.
      - {source: '`(json|path|query|header|yaml):"', linters: [lll]}
  settings:
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # sizes and counts are bounded where they enter
        - G204 # localstack exists to run programs,
        - G304 # and to read the folder that it is given
    nolintlint:
      require-explanation: true
    lll:
      line-length: 120
    gocognit:
      min-complexity: 25
    # The order of the top-level folders is held by a test in internal/lint.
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
        only-an-adapter-uses-a-driver:
          files:
            - "**/dataplane/*/*.go"
            - "**/dataplane/*/*/*.go"
            - "!**/dataplane/source/postgres/**"
          deny:
            - {pkg: github.com/jackc, desc: reach the database through the interfaces of package source}
            - {pkg: database/sql, desc: reach the database through the interfaces of package source}
        only-its-adapter-uses-the-mysql-driver:
          files: ["**/dataplane/**", "!**/dataplane/source/mysql/**"]
          deny:
            - {pkg: github.com/go-mysql-org, desc: reach the database through the interfaces of package source}
        only-the-list-of-adapters-names-one:
          files:
            - "!**/dataplane/source/postgres/**"
            - "!**/dataplane/source/mysql/**"
            - "!**/dataplane/source/adapters/*.go"
            - "!**/integration/**"
          deny:
            - {pkg: github.com/headgate-cdc/headgate/dataplane/source/postgres, desc: ask package adapters for it}
            - {pkg: github.com/headgate-cdc/headgate/dataplane/source/mysql, desc: ask package adapters for it}
        pipeline-knows-no-adapter:
          files: ["**/dataplane/pipeline/**"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/dataplane/source/adapters, desc: its Config has the adapter}
        pipeline-stands-alone:
          files: ["**/dataplane/*/*.go", "**/dataplane/*/**/*.go", "!**/dataplane/managed/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/internal/store, desc: a pipeline runs without the control database}
            - {pkg: github.com/headgate-cdc/headgate/dataplane$, desc: the worker uses the pipeline and not the reverse}
            - {pkg: go.temporal.io, desc: a pipeline runs without Temporal}
            - {pkg: github.com/labstack/echo, desc: a pipeline serves no HTTP}
        test-code-is-for-tests:
          files: ["!$test", "!**/integration/**", "!**/dataplane/source/sourcetest/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/internal/fixture, desc: it reads the checkout}
            - {pkg: github.com/headgate-cdc/headgate/dataplane/source/sourcetest, desc: it imports package testing}
            - {pkg: github.com/headgate-cdc/headgate/dataplane/source/memory, desc: it is no real database}
        checker-shares-no-code:
          files: ["**/chaos/checker/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate, desc: a mistake that both made would not show}
        front-ends-go-through-use-cases:
          files: ["**/web/*.go", "**/web/**/*.go", "**/controlplane/*/*.go", "**/client/*.go", "**/internal/cli/*.go"]
          deny:
            - {pkg: github.com/headgate-cdc/headgate/internal/store, desc: call a use case of controlplane}
