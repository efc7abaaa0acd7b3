package tenants

// Tagged is embedded in a resource whose changes can be made conditional.
type Tagged struct {
	// ETag identifies the version that was read, quotes included. It travels in the ETag header, and not in the body.
	ETag string `json:"-"`
}

// EntityTag returns the ETag.
func (t Tagged) EntityTag() string { return t.ETag }

// SetEntityTag sets the ETag.
func (t *Tagged) SetEntityTag(etag string) { t.ETag = etag }
