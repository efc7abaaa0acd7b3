package broker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// Roster is all users as Kafka has them. A part is nil if the operator does without its feature.
type Roster struct {
	logins kadm.DescribedUserSCRAMs
	acls   map[string][]acl
	quotas map[userQuota]float64
}

type userQuota struct{ user, quota string }

// Roster reads every login, ACL and user quota.
func (a *Admin) Roster(ctx context.Context) (Roster, error) {
	var r Roster
	var err error
	if !a.Lacks(Users) {
		r.logins, err = a.client.DescribeUserSCRAMs(ctx)
		if err != nil {
			return Roster{}, kafka.Explain(fmt.Errorf("describe logins: %w", err))
		}
	}
	if !a.Lacks(ACLs) {
		r.acls, err = a.describeACLs(ctx, nil)
		if err != nil {
			return Roster{}, kafka.Explain(err)
		}
	}
	if !a.Lacks(Quotas) {
		r.quotas, err = a.describeQuotas(ctx)
		if err != nil {
			return Roster{}, kafka.Explain(fmt.Errorf("describe quotas: %w", err))
		}
	}
	return r, nil
}

func (a *Admin) describeQuotas(ctx context.Context) (map[userQuota]float64, error) {
	const anyName = 2 // This is the protocol's match type.
	everyUser := []kadm.DescribeClientQuotaComponent{{Type: "user", MatchType: anyName}}
	described, err := a.client.DescribeClientQuotas(ctx, true, everyUser)
	if err != nil {
		return nil, err
	}
	quotas := map[userQuota]float64{}
	for _, entry := range described {
		name := entry.Entity[0].Name
		if name == nil { // The default for all users has no name.
			continue
		}
		for _, value := range entry.Values {
			quotas[userQuota{*name, value.Key}] = value.Value
		}
	}
	return quotas, nil
}

// Drift says how a user differs from what it should be, or returns "".
func (r Roster) Drift(u User) string {
	switch held := r.acls[u.Name]; {
	case r.logins != nil && !u.Supplied && len(r.logins[u.Name].CredInfos) == 0:
		return fmt.Sprintf("The Kafka user %s was removed.", u.Name)
	case r.acls != nil && len(except(u.acls, held))+len(except(held, u.acls)) > 0:
		return fmt.Sprintf("The ACLs of the Kafka user %s were changed.", u.Name)
	case r.quotas != nil && r.quotas[userQuota{u.Name, u.quota}] != float64(u.rate):
		return fmt.Sprintf("The quota of the Kafka user %s was changed.", u.Name)
	}
	return ""
}
