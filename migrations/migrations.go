// Package migrations holds the control database's schema.
package migrations

import "embed"

// Files is the migrations, in goose's format, numbered from 1 without a gap. A released one is never edited.
//
//go:embed *.sql
var Files embed.FS
