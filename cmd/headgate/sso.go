package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/sso"
	"github.com/headgate-cdc/headgate/web"
)

// ssoOptions is the flags for signing in to the console by OpenID Connect.
type ssoOptions struct {
	issuer, clientID, clientSecret, publicURL, groupsClaim string
	rules                                                  []string
}

func (o *ssoOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.issuer, "oidc-issuer", "",
		"an OpenID Connect provider, through which people sign in to the console")
	flags.StringVar(&o.clientID, "oidc-client-id", "", "Headgate's id there")
	flags.StringVar(&o.clientSecret, "oidc-client-secret", "", "its secret, unless it is a public client")
	flags.StringSliceVar(&o.rules, "oidc-groups", nil,
		"which groups have which role, like platform=operator,cdc-*=tenant/*")
	flags.StringVar(&o.groupsClaim, "oidc-groups-claim", "groups", "the ID token's claim that lists them")
	flags.StringVar(&o.publicURL, "public-url", "",
		"where people reach the server, like https://headgate.example.com; only OpenID Connect needs it")
}

// provider returns nil if single sign-on is not configured.
func (o *ssoOptions) provider() (*sso.Provider, error) {
	if o.issuer == "" && o.clientID == "" && len(o.rules) == 0 {
		return nil, nil
	}
	if o.issuer == "" || o.clientID == "" || len(o.rules) == 0 || o.publicURL == "" {
		return nil, errors.New("OpenID Connect needs all of " +
			"--oidc-issuer, --oidc-client-id, --oidc-groups and --public-url")
	}
	for flag, text := range map[string]string{"oidc-issuer": o.issuer, "public-url": o.publicURL} {
		if !isSecureURL(text) {
			return nil, fmt.Errorf("--%s takes a URL that begins with https://", flag)
		}
	}
	rules, err := sso.ParseRules(o.rules)
	if err != nil {
		return nil, fmt.Errorf("--oidc-groups: %w", err)
	}
	return &sso.Provider{
		Issuer:       o.issuer,
		ClientID:     o.clientID,
		ClientSecret: o.clientSecret,
		GroupsClaim:  o.groupsClaim,
		Rules:        rules,
		RedirectURL:  strings.TrimSuffix(strings.TrimRight(o.publicURL, "/"), web.Root) + web.CallbackPath,
	}, nil
}

// isSecureURL reports whether a text is an HTTPS URL, or an HTTP one on loopback.
func isSecureURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return false
	}
	isLocalHTTP := u.Scheme == "http" && connectors.IsLoopback(u.Host)
	return u.Scheme == "https" || isLocalHTTP
}
