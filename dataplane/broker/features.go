package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Feature is something that not every Kafka lets Headgate do.
type Feature string

// The features.
const (
	Users  Feature = "users"
	ACLs   Feature = "acls"
	Quotas Feature = "quotas"
	Sizes  Feature = "sizes"
)

// ParseFeatures reads the features that the operator does without.
func ParseFeatures(names []string) ([]Feature, error) {
	var features []Feature
	for _, name := range names {
		feature := Feature(strings.TrimSpace(name))
		if !slices.Contains([]Feature{Users, ACLs, Quotas, Sizes}, feature) {
			return nil, fmt.Errorf("%q is none of users, acls, quotas and sizes", name)
		}
		features = append(features, feature)
	}
	if slices.Contains(features, ACLs) && !slices.Contains(features, Users) {
		return nil, errors.New("acls needs users too: nobody could give ACLs to the users that Headgate makes")
	}
	return features, nil
}

// Lacks reports whether the operator does without a feature.
func (a *Admin) Lacks(feature Feature) bool { return slices.Contains(a.without, feature) }
