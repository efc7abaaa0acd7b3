package web

import (
	"slices"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

func (v *visit) owner() controlplane.Owner {
	return controlplane.Owner{Tenant: v.tenant.Name, Operator: v.tenant.Name == ""}
}

func isLastLogin(all []tenants.Credential, login tenants.Credential) bool {
	return !slices.ContainsFunc(all, func(other tenants.Credential) bool {
		return other.ID != login.ID && other.State != tenants.CredentialRevoking
	})
}

func showKeys(v *visit) error {
	keys, err := v.service.Keys.List(v.ctx, v.caller, v.owner())
	if err != nil {
		return err
	}
	return v.render(keysPage(v, keys))
}

func issueKey(v *visit) error {
	return v.revealKey(v.service.Keys.Issue(v.ctx, v.caller, v.owner(), tenants.KeyRequest{Name: v.text("name"), ReadOnly: v.checked("readOnly")}))
}

func (v *visit) rotation() (tenants.Rotation, error) {
	var faults field.Errors
	rotation := tenants.Rotation{Grace: new(tenants.Duration)}
	faults.Check("grace", rotation.Grace.UnmarshalText([]byte(v.text("grace"))))
	return rotation, faults.Err()
}

func rotateKey(v *visit) error {
	rotation, err := v.rotation()
	if err != nil {
		return err
	}
	return v.revealKey(v.service.Keys.Rotate(v.ctx, v.caller, v.owner(), v.r.PathValue("id"), rotation))
}

func (v *visit) revealKey(key tenants.Key, err error) error {
	if err != nil {
		return err
	}
	return v.render(keyReveal(key, v.origin()))
}

// origin returns the server's URL as the page that has posted knows it.
func (v *visit) origin() string { return v.r.Header.Get("Origin") }

func revokeKey(v *visit) error {
	key, err := v.service.Keys.Revoke(v.ctx, v.caller, v.owner(), v.r.PathValue("id"))
	return v.done(err, here, "Revoked the key %s.", key.Name)
}
