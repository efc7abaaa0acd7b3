package advice

import (
	"fmt"
	"testing"
)

func TestConsoleNamesItsOwnButtons(t *testing.T) {
	for _, c := range []struct{ message, want string }{
		{
			"A copy is needed. " + RequestSnapshot("acme", "shop") + " Then wait.",
			"A copy is needed. Use “Copy now” on the connector's page. Then wait.",
		},
		{
			fmt.Sprintf("If it is gone, %s.", AbandonSource),
			"If it is gone, choose “Stop waiting” on the connector's page, and give up on the database.",
		},
		{fmt.Sprintf("Add a prefix, %s.", SetTopicPrefixes), "Add a prefix, in the tenant's settings."},
		{"The slot was dropped.", "The slot was dropped."},
	} {
		if got := InConsole(c.message); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestOnlyWholePathsAreTranslated(t *testing.T) {
	vocabulary := Vocabulary{SourceURL: "the config", SourceTLS: "the certificates", SSLMode: "database.sslmode"}
	for message, want := range map[string]string{
		"Add ?sslmode=disable to source.url.":    "Add database.sslmode=disable to the config.",
		"Move it from source.tls.":               "Move it from the certificates.",
		"Move it to source.tls.key.":             "Move it to source.tls.key.",
		"The table source.urls has no key.":      "The table source.urls has no key.",
		"The table resource.url has no key.":     "The table resource.url has no key.",
		"The table source.url_log is not there.": "The table source.url_log is not there.",
	} {
		if got := vocabulary.Translate(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMentionsFindsOnlyTheFieldsAskedFor(t *testing.T) {
	const message = "Put the certificate in source.tls.ca."
	if !Mentions(message, SourceURL, SourceCA) || Mentions(message, SourceTLS) {
		t.Errorf("%q should name source.tls.ca alone", message)
	}
}
