// Package advice holds the parts of messages that depend on how the reader uses Headgate.
//
// A reason or a fix is written once, for the API and the CLI, and is often stored as text before anyone reads it.
// The console and the Kafka Connect API then show it in their own terms. Code that writes such a message takes the
// words from here, so that both wordings are defined together and cannot drift apart.
package advice

import (
	"fmt"
	"regexp"
	"strings"
)

// Remedy is an action that is taken in one way through the API or the CLI, and in another in the console.
type Remedy struct {
	// api is a format whose only verb is %s.
	api     string
	console string
}

// The remedies.
var (
	// AbandonSource ends the deletion of a connector whose source cannot be reached.
	AbandonSource = Remedy{
		api:     "delete the connector with ?source=abandon",
		console: "choose “Stop waiting” on the connector's page, and give up on the database",
	}
	// SetTopicPrefixes says where the operator changes a tenant's topicPrefixes.
	SetTopicPrefixes = Remedy{
		api:     "by `headgate tenant set --topic-prefixes`",
		console: "in the tenant's settings",
	}

	requestSnapshot = Remedy{
		api:     "Use “Copy now”, `headgate connector snapshot`, or POST /v1/tenants/%s/connectors/%s/snapshots.",
		console: "Use “Copy now” on the connector's page.",
	}
)

// String returns the wording for the API and the CLI.
func (r Remedy) String() string { return r.api }

// RequestSnapshot returns a sentence that says how to ask for a snapshot of a connector's tables.
func RequestSnapshot(tenant, connector string) string {
	return fmt.Sprintf(requestSnapshot.api, tenant, connector)
}

// rewording finds a remedy in a message, and has the console's wording of it.
type rewording struct {
	api     *regexp.Regexp
	console string
}

func (r Remedy) rewording() rewording {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(r.api), "%s", `\S*?`)
	return rewording{api: regexp.MustCompile(pattern), console: r.console}
}

var rewordings = []rewording{AbandonSource.rewording(), SetTopicPrefixes.rewording(), requestSnapshot.rewording()}

// InConsole returns a message with each of its remedies in the console's wording.
func InConsole(message string) string {
	for _, r := range rewordings {
		message = r.api.ReplaceAllLiteralString(message, r.console)
	}
	return message
}
