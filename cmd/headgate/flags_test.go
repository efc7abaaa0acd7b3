package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/headgate-cdc/headgate/tenants"
)

func TestVariableFillsOnlyAFlagThatWasNotGiven(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	key := flags.String("operator-key", "", "")
	listen := flags.String("listen", "", "")
	t.Setenv("HEADGATE_OPERATOR_KEY", "from a file\n")
	t.Setenv("HEADGATE_LISTEN", "from the variable")
	check(t, flags.Parse([]string{"--listen=from the flag"}))
	check(t, fillFromEnvironment(flags))
	if *key != "from a file" || *listen != "from the flag" {
		t.Errorf("got %q and %q", *key, *listen)
	}
}

func TestInvalidVariableIsNamedButNotQuoted(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Int("api-rate", 0, "")
	flags.Var(sizeFlag{new(tenants.Size), tenants.MiB, tenants.GiB}, "buffer-memory", "")
	t.Setenv("HEADGATE_API_RATE", "hunter2")
	t.Setenv("HEADGATE_BUFFER_MEMORY", "2GiB")
	err := fillFromEnvironment(flags)
	if err == nil {
		t.Fatal("both were accepted")
	}
	namesBoth := strings.Contains(err.Error(), "HEADGATE_API_RATE") && strings.Contains(err.Error(), "give a size from")
	if !namesBoth || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestSingleSignOnTakesPlainHTTPOnlyOnLoopback(t *testing.T) {
	for url, secure := range map[string]bool{
		"https://id.example.com": true,
		"http://localhost:5556":  true,
		"http://id.example.com":  false,
		"ftp://localhost":        false,
		"id.example.com":         false,
	} {
		if isSecureURL(url) != secure {
			t.Errorf("%s: secure is %v", url, !secure)
		}
	}
}
