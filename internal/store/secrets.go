package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/webhook"
)

// A secret is sealed for the owner "<kind>/<row>", with the kinds and rows that the query SealedSecrets gives.

func sealJSON[T connectors.Secrets | webhook.Target](keys *secret.Keyring, owner string, value T) (secret.Sealed, error) {
	plain, err := json.Marshal(value)
	return keys.Seal(owner, plain), err
}

func openJSON[T connectors.Secrets | webhook.Target](keys *secret.Keyring, owner string, sealed secret.Sealed) (value T, err error) {
	plain, err := keys.Open(owner, sealed)
	if err == nil {
		err = json.Unmarshal(plain, &value)
	}
	return value, err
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

// SealSecrets seals those of a connector's spec.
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

// RequireKeys returns a health.UnfitError unless keys has all that stored secrets need.
func (s *Store) RequireKeys(ctx context.Context, keys *secret.Keyring) error {
	samples, err := s.SampleSecrets(ctx)
	for _, sample := range samples {
		if _, err := keys.Open(sample.Owner, sample.Sealed); err != nil {
			return &health.UnfitError{Reason: "--encryption-keys: " + err.Error()}
		}
	}
	return err
}

// Rekey seals under the first key every secret that is not, and returns how many those were. If it
// returns no error, no secret needs another key. It is safe beside running servers and workers.
func (s *Store) Rekey(ctx context.Context, keys *secret.Keyring) (changed int, err error) {
	for range 5 {
		rows, err := s.SealedSecrets(ctx)
		if err != nil {
			return changed, err
		}
		before := changed
		for _, row := range rows {
			if keys.IsCurrent(row.Sealed) {
				continue
			}
			owner := row.Kind + "/" + row.Owner
			plain, err := keys.Open(owner, row.Sealed)
			if err == nil {
				err = s.ReplaceSecret(ctx, keys.Seal(owner, plain), row.Owner, row.Sealed)
			}
			if err != nil {
				return changed, err
			}
			changed++
		}
		if changed == before {
			return changed, nil
		}
	}
	return changed, errors.New("secrets keep coming that another key encrypted: put the new key first on every server, then run this again")
}
