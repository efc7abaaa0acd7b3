package tenants

import "time"

// KeyRequest asks for an API key.
type KeyRequest struct {
	Name     string `json:"name" example:"ci" doc:"Stands for the key in the activity."`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Key is an API key of a tenant or of the operator.
type Key struct {
	ID         string     `json:"id"`
	Name       string     `json:"name"`
	ReadOnly   bool       `json:"readOnly"`
	Key        string     `json:"key,omitempty" doc:"Shown once, when it is issued."`
	CreatedAt  time.Time  `json:"createdAt"`
	LastUsedAt *time.Time `json:"lastUsedAt,omitempty" doc:"To within a minute."`
	ExpiresAt  *time.Time `json:"expiresAt,omitempty" doc:"Set once it has been rotated."`
}

// Rotation says how long a key or Kafka login goes on working beside its successor.
type Rotation struct {
	Grace *Duration `json:"grace,omitempty" doc:"One day unless it is given."`
}

// Identity says whose a key is.
type Identity struct {
	Operator  bool   `json:"operator"`
	Tenant    string `json:"tenant,omitempty" doc:"Absent for an operator."`
	Key       string `json:"key" doc:"Its name."`
	ReadOnly  bool   `json:"readOnly"`
	Suspended bool   `json:"suspended,omitempty"`
}

// RevocationWarning says what a tenant is left without if the key of that id is revoked.
// It returns "" if another key can take its place.
func RevocationWarning(keys []Key, id string) string {
	var revokesFull, hasFull, hasLasting bool
	for _, key := range keys {
		switch {
		case key.ID == id && len(keys) == 1:
			return "This is the tenant's last key. Only the operator, or someone with single sign-on, can then make another."
		case key.ID == id:
			revokesFull = !key.ReadOnly
		case !key.ReadOnly:
			hasFull = true
			hasLasting = hasLasting || key.ExpiresAt == nil
		}
	}
	switch {
	case !revokesFull || hasLasting:
		return ""
	case hasFull:
		return "This is the tenant's last key with full access that does not expire. Make another before the rest do."
	default:
		return "This is the tenant's last key with full access. Only the operator, or someone with single sign-on, " +
			"can then make another."
	}
}
