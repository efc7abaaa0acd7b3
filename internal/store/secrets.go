package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/webhook"
)

// Each secret is bound to its row by the owner "<kind>/<row>", with the kinds and rows of the query SealedSecrets.

// secretDocument lists the secrets that are sealed as JSON.
type secretDocument interface {
	connectors.Secrets | webhook.Target
}

func sealJSON[T secretDocument](keys *secret.Keyring, owner string, value T) (secret.Sealed, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode secret: %w", err)
	}
	return keys.Seal(owner, plain), nil
}

func openJSON[T secretDocument](keys *secret.Keyring, owner string, sealed secret.Sealed) (T, error) {
	var value T
	plain, err := keys.Open(owner, sealed)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(plain, &value); err != nil {
		return value, fmt.Errorf("decode secret: %w", err)
	}
	return value, nil
}

// SealPassword seals a Kafka user's password.
func SealPassword(keys *secret.Keyring, username, password string) secret.Sealed {
	return keys.Seal("kafka/"+username, []byte(password))
}

// OpenPassword reverses SealPassword.
func (u KafkaUser) OpenPassword(keys *secret.Keyring) (string, error) {
	password, err := keys.Open("kafka/"+u.Username, u.Password)
	return string(password), err
}

// SealSecrets seals the secrets of a connector's spec.
func SealSecrets(keys *secret.Keyring, id connectors.ID, spec connectors.Spec) (secret.Sealed, error) {
	return sealJSON(keys, "source/"+string(id), spec.Secrets())
}

// OpenSpec returns the connector's spec with its secrets.
func (c Connector) OpenSpec(keys *secret.Keyring) (connectors.Spec, error) {
	secrets, err := openJSON[connectors.Secrets](keys, "source/"+string(c.ID), c.Source)
	return c.Spec.With(secrets), err
}

// SealTarget seals a webhook's URL and signing secret.
func SealTarget(keys *secret.Keyring, id string, target webhook.Target) (secret.Sealed, error) {
	return sealJSON(keys, "webhook/"+id, target)
}

// OpenTarget reverses SealTarget.
func (w Webhook) OpenTarget(keys *secret.Keyring) (webhook.Target, error) {
	return openJSON[webhook.Target](keys, "webhook/"+w.ID, w.Target)
}

// RequireKeys returns a health.UnfitError unless keys has every key that the stored secrets need.
func (s *Store) RequireKeys(ctx context.Context, keys *secret.Keyring) error {
	samples, err := s.SampleSecrets(ctx)
	if err != nil {
		return fmt.Errorf("read secrets: %w", err)
	}
	for _, sample := range samples {
		if _, err := keys.Open(sample.Owner, sample.Sealed); err != nil {
			return &health.UnfitError{Reason: "--encryption-keys: " + err.Error()}
		}
	}
	return nil
}

// Rekey seals under the first key every secret that is under another, and returns how many those were.
// If it returns no error, no secret needs another key. It is safe beside running servers and workers.
func (s *Store) Rekey(ctx context.Context, keys *secret.Keyring) (int, error) {
	// A server that has yet to get the new key may seal a secret at any time, so a pass must find nothing to do.
	const mostPasses = 5
	total := 0
	for range mostPasses {
		changed, err := s.rekeyOnce(ctx, keys)
		total += changed
		if err != nil || changed == 0 {
			return total, err
		}
	}
	return total, errors.New("secrets keep coming that another key encrypted: " +
		"put the new key first on every server, then run this again")
}

func (s *Store) rekeyOnce(ctx context.Context, keys *secret.Keyring) (int, error) {
	rows, err := s.SealedSecrets(ctx)
	if err != nil {
		return 0, fmt.Errorf("read secrets: %w", err)
	}
	changed := 0
	for _, row := range rows {
		if keys.IsCurrent(row.Sealed) {
			continue
		}
		owner := row.Kind + "/" + row.Owner
		plain, err := keys.Open(owner, row.Sealed)
		if err != nil {
			return changed, err
		}
		if err := s.ReplaceSecret(ctx, keys.Seal(owner, plain), row.Owner, row.Sealed); err != nil {
			return changed, fmt.Errorf("replace secret: %w", err)
		}
		changed++
	}
	return changed, nil
}
