package controlplane

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
)

// Precondition is the value of an If-Match header: "*", or the ETags of which a resource must have one.
// The empty Precondition always holds.
type Precondition string

// require refuses a request unless the precondition holds for a resource's present ETag. what names the
// resource, like "connector shop". A change must call it while it holds the lock on the resource's row.
func (p Precondition) require(etag, what string) error {
	if p == "" {
		return nil
	}
	for wanted := range strings.SplitSeq(string(p), ",") {
		// A proxy that compresses answers marks their ETags as weak, and a shell easily loses the quotes.
		wanted = strings.TrimPrefix(strings.TrimSpace(wanted), "W/")
		if wanted == "*" || strings.Trim(wanted, `"`) == strings.Trim(etag, `"`) {
			return nil
		}
	}
	return refuse(Stale, "The %s has been changed since you read it, so nothing was saved. "+
		"Read it again, and repeat your change on what it is now.", what)
}

// etagOf returns an ETag that changes whenever the JSON form of version does. version must hold no secret.
func etagOf[T any](version T) string {
	text, _ := json.Marshal(version)
	hash := sha256.Sum256(text)
	return fmt.Sprintf(`"%x"`, hash[:12])
}
