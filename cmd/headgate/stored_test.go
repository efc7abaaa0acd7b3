package main

import (
	"testing"

	"github.com/headgate-cdc/headgate/internal/fixture"
	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

func TestStoredSecretsOfDevOpenWhole(t *testing.T) {
	fixture.Each(t, "dev/secrets.json", func(t *testing.T, path string, data []byte) {
		secrets, err := folder.Keep[devSecrets](path, nil)
		if err != nil {
			t.Fatal(err)
		}
		fixture.RequireRewritten(t, data, secrets)
	})
}
