package controlplane

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/internal/secret"
)

// SessionLife is how long a sign-in lasts, unless its key ends first.
const SessionLife = 12 * time.Hour

// SignIn returns a token that stands for an API key, so that a browser need not keep that.
func (s *Service) SignIn(ctx context.Context, key, from string) (token string, err error) {
	if _, err := s.Authenticate(ctx, key, from); err != nil {
		return "", err
	}
	token = secret.NewPassword()
	return token, s.Store.InsertSession(ctx, secret.HashAPIKey(token), secret.HashAPIKey(key), SessionLife)
}

// AuthenticateSession is Authenticate for a token of SignIn's.
func (s *Service) AuthenticateSession(ctx context.Context, token, from string) (Caller, error) {
	hash := secret.HashAPIKey(token)
	return s.authenticate(ctx, hash, from, func(ctx context.Context) ([]byte, error) { return s.Store.SessionKey(ctx, hash) })
}

// SignOut ends a session at once.
func (s *Service) SignOut(ctx context.Context, token string) error {
	return s.Store.DeleteSession(ctx, secret.HashAPIKey(token))
}
