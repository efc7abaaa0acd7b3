// Package sso signs people in to the console through an OpenID Connect provider,
// and gives them roles by their groups.
package sso

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
)

// Provider is Headgate's registration with an OpenID Connect provider.
// The provider is first contacted when someone signs in, so an outage of it stops nothing else.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// RedirectURL is where it sends people back to.
	RedirectURL string
	// GroupsClaim is the ID token's claim that lists a person's groups.
	GroupsClaim string
	Rules       Rules

	discovered atomic.Pointer[oidc.Provider]
}

// Attempt is the secret of one sign-in, and its PKCE verifier. The browser keeps it, so that any server can finish.
type Attempt string

// NewAttempt returns a random attempt.
func NewAttempt() Attempt { return Attempt(oauth2.GenerateVerifier()) }

// State is what the provider must send back. It is the nonce too, and does not give the secret away.
func (a Attempt) State() string { return oauth2.S256ChallengeFromVerifier("state " + string(a)) }

// Person is who has signed in.
type Person struct {
	// Subject is the provider's lasting id, and Name is for people to read.
	Subject, Name string
	Groups        []string
}

var client = &http.Client{Timeout: 10 * time.Second}

// discover returns the provider's endpoints, which it asks for only once, and the OAuth 2 settings for them.
func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider := p.discovered.Load()
	if provider == nil {
		var err error
		provider, err = oidc.NewProvider(oidc.ClientContext(ctx, client), p.Issuer)
		if err != nil {
			return nil, nil, fmt.Errorf("discover %s: %w", p.Issuer, err)
		}
		p.discovered.Store(provider)
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if err := provider.Claims(&offered); err != nil {
		return nil, nil, fmt.Errorf("read the scopes: %w", err)
	}
	scopes := []string{oidc.ScopeOpenID, "profile", "email"}
	// Some providers list groups only under a scope of that name, and others refuse that scope.
	if slices.Contains(offered.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return provider, &oauth2.Config{
		ClientID:     p.ClientID,
		ClientSecret: p.ClientSecret,
		Endpoint:     provider.Endpoint(),
		RedirectURL:  p.RedirectURL,
		Scopes:       scopes,
	}, nil
}

// Begin returns the provider's page at which to sign in.
func (p *Provider) Begin(ctx context.Context, attempt Attempt) (string, error) {
	_, config, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	challenge := oauth2.S256ChallengeOption(string(attempt))
	return config.AuthCodeURL(attempt.State(), oidc.Nonce(attempt.State()), challenge), nil
}

// Finish redeems the code that the provider has sent back.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (Person, error) {
	provider, config, err := p.discover(ctx)
	if err != nil {
		return Person{}, err
	}
	ctx = oidc.ClientContext(ctx, client)
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(string(attempt)))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The provider's description is left out, since it can quote the client's secret.
		return Person{}, fmt.Errorf("redeem the code: %s %.60q", refusal.Response.Status, refusal.ErrorCode)
	}
	if err != nil {
		return Person{}, fmt.Errorf("redeem the code: %w", err)
	}
	text, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, text)
	if err != nil {
		return Person{}, fmt.Errorf("verify the ID token: %w", err)
	}
	if token.Nonce != attempt.State() {
		return Person{}, errors.New("the ID token is of another sign-in")
	}
	var raw json.RawMessage
	if err := token.Claims(&raw); err != nil {
		return Person{}, fmt.Errorf("read the claims: %w", err)
	}
	return personOf(gjson.ParseBytes(raw), p.GroupsClaim), nil
}

// personOf names a person by email address, unless the provider says that it is unverified.
func personOf(claims gjson.Result, groupsClaim string) Person {
	person := Person{Subject: claims.Get("sub").Str}
	email := claims.Get("email").Str
	if verified := claims.Get("email_verified"); verified.Exists() && !verified.Bool() {
		email = ""
	}
	person.Name = fmt.Sprintf("%.200s", cmp.Or(email, claims.Get("preferred_username").Str, person.Subject))
	for _, group := range claims.Get(gjson.Escape(groupsClaim)).Array() {
		person.Groups = append(person.Groups, group.String())
	}
	return person
}
