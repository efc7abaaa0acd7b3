version: 2
project_name: headgate

builds:
  - main: ./cmd/headgate
    # Whichever Go the machine has, a release gets a standard library with no known vulnerability.
    env: [CGO_ENABLED=0, GOTOOLCHAIN=go1.27.3]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/headgate-cdc/headgate/internal/lib/build.Version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    # Not all of deploy, where Compose keeps its secrets.
    files: [README.md, CHANGELOG.md, docs, deploy/helm, deploy/systemd, deploy/prometheus, deploy/grafana]

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ incminor .Version }}-dev.{{ .ShortCommit }}"

changelog:
  disable: true

release:
  disable: true
