// Package sso signs people in to the console through an OpenID Connect provider, and gives them roles by their groups.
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

// Provider is Headgate's registration with one. It is first asked when someone signs in, so its outage stops nothing else.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// RedirectURL is where it sends people back to.
	RedirectURL string
	// GroupsClaim is the ID token's claim that lists a person's groups.
	GroupsClaim string
	Rules       Rules

	discovered atomic.Pointer[oidc.Provider]
}

// Attempt is one browser's way through a sign-in: a secret that the browser keeps, so that any server can finish it.
type Attempt string

// NewAttempt returns a fresh one.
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

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider := p.discovered.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, client), p.Issuer); err != nil {
			return nil, nil, fmt.Errorf("discover %s: %w", p.Issuer, err)
		}
		p.discovered.Store(provider)
	}
	// Some providers tell groups only under a scope of that name, and others refuse it.
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	scopes, err := []string{oidc.ScopeOpenID, "profile", "email"}, provider.Claims(&offered)
	if slices.Contains(offered.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return provider, &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: p.RedirectURL, Scopes: scopes}, err
}

// Begin returns the provider's page at which to sign in.
func (p *Provider) Begin(ctx context.Context, attempt Attempt) (string, error) {
	_, config, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(attempt.State(), oidc.Nonce(attempt.State()), oauth2.S256ChallengeOption(string(attempt))), nil
}

// Finish redeems the code that the provider has sent back.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (Person, error) {
	provider, config, err := p.discover(ctx)
	if err != nil {
		return Person{}, err
	}
	ctx = oidc.ClientContext(ctx, client)
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(string(attempt)))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // whose description can quote the client's secret
		return Person{}, fmt.Errorf("redeem the code: %s %.60q", refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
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
	err = token.Claims(&raw)
	return personOf(gjson.ParseBytes(raw), p.GroupsClaim), err
}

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
