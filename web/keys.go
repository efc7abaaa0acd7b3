package web

import (
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// keyOwner returns the request's tenant, or on the operator's pages, the operator.
func keyOwner(r *request) controlplane.Owner {
	return controlplane.Owner{Tenant: r.tenant.Name, Operator: r.tenant.Name == ""}
}

func showKeys(r *request) error {
	keys, err := r.service.Keys.List(r.ctx, r.caller, keyOwner(r))
	if err != nil {
		return err
	}
	return r.render(keysPage(r, keys))
}

func issueKey(r *request) error {
	wanted := tenants.KeyRequest{Name: r.text("name"), ReadOnly: r.checked("readOnly")}
	key, err := r.service.Keys.Issue(r.ctx, r.caller, keyOwner(r), wanted)
	if err != nil {
		return err
	}
	return r.render(keySecrets(key, r.origin()))
}

func readRotation(r *request) (tenants.Rotation, error) {
	var faults field.Errors
	rotation := tenants.Rotation{Grace: new(tenants.Duration)}
	faults.Check("grace", rotation.Grace.UnmarshalText([]byte(r.text("grace"))))
	return rotation, faults.Err()
}

func rotateKey(r *request) error {
	rotation, err := readRotation(r)
	if err != nil {
		return err
	}
	key, err := r.service.Keys.Rotate(r.ctx, r.caller, keyOwner(r), r.pathValue("id"), rotation)
	if err != nil {
		return err
	}
	return r.render(keySecrets(key, r.origin()))
}

func revokeKey(r *request) error {
	key, err := r.service.Keys.Revoke(r.ctx, r.caller, keyOwner(r), r.pathValue("id"))
	if err != nil {
		return err
	}
	return r.done(here, "Revoked the key %s.", key.Name)
}
