package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	scramIterations = 4096 // the passwords are random, so more would add nothing

	readQuota  = "consumer_byte_rate"
	writeQuota = "producer_byte_rate"
)

// User is a Kafka user as it should be.
type User struct {
	Name string
	// Supplied says that the operator made the login, and that only its rights and quota are ours.
	Supplied bool

	rights []right
	quota  string
	rate   tenants.Size
}

// LeastReadQuota lets the largest batch through. Kafka never serves one that is larger than ten seconds of the quota.
func LeastReadQuota(limits tenants.Limits) tenants.Size {
	return tenants.Size(maxMessageBytes(int(limits.MaxRecordBytes)) / 9)
}

// AsReader makes u a user that a tenant is given: it can read the tenant's topics and use groups with these prefixes, and nothing else.
// A quota binds only one user, so the tenant's readers each get a part of its rate.
func (u User) AsReader(ns tenants.Namespace, groupPrefixes []string, limits tenants.Limits, readers int) User {
	u.rights, u.quota, u.rate = readerRights(ns, groupPrefixes), readQuota, max(limits.ReadBytesPerSecond/tenants.Size(max(readers, 1)), LeastReadQuota(limits))
	return u
}

// AsWriter makes u the user that workers produce as, so that the broker itself keeps a routing
// mistake inside the tenant's namespace. Its quota only backs up the workers' own pacing. It is never
// below one record a second: the broker would answer a larger one by stalling us past our patience.
func (u User) AsWriter(ns tenants.Namespace, limits tenants.Limits) User {
	u.rights, u.quota, u.rate = writerRights(ns), writeQuota, max(limits.WriteBytesPerSecond, limits.MaxRecordBytes)
	return u
}

// Barred returns u without any right. That also stops the connections that are open.
func (u User) Barred() User {
	u.rights = nil
	return u
}

// Grant makes the login last, so that the user never exists without its quota, and returns once that login works.
func (a *Admin) Grant(ctx context.Context, u User, password string) error {
	if err := a.Verify(ctx); err != nil {
		return kafka.Explain(err)
	}
	if err := a.grants.Acquire(ctx, 1); err != nil {
		return connectors.Retry("It waits behind other changes to Kafka's users.").Because(err)
	}
	defer a.grants.Release(1)
	err := a.alterQuotas(ctx, u.Name, kadm.AlterClientQuotaOp{Key: u.quota, Value: float64(u.rate)})
	if err == nil {
		err = a.setRights(ctx, u.Name, u.rights)
	}
	if err == nil && !u.Supplied {
		err = a.createLogin(ctx, u.Name, password)
	}
	return kafka.Explain(err)
}

func (a *Admin) createLogin(ctx context.Context, user, password string) error {
	altered, err := a.client.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha512, Iterations: scramIterations, Password: password}})
	if err := errors.Join(err, altered.Error()); err != nil {
		return err
	}
	client, err := a.cluster.As(user, password).Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return Eventually(ctx, Propagation, func() error { return client.Ping(ctx) })
}

func (a *Admin) deleteLogin(ctx context.Context, user string) error {
	altered, err := a.client.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: user, Mechanism: kadm.ScramSha512}}, nil)
	return errors.Join(err, unless(altered.Error(), kerr.ResourceNotFound))
}

// Revoke removes a user's ACLs, login and quotas. The ACLs go first: they alone stop a connection that is already open.
func (a *Admin) Revoke(ctx context.Context, u User) error {
	err := a.setRights(ctx, u.Name, nil)
	if err == nil && !u.Supplied {
		err = a.deleteLogin(ctx, u.Name)
	}
	if err == nil {
		err = a.alterQuotas(ctx, u.Name, kadm.AlterClientQuotaOp{Key: readQuota, Remove: true}, kadm.AlterClientQuotaOp{Key: writeQuota, Remove: true})
	}
	return kafka.Explain(err)
}

func quotaEntry(user string, ops ...kadm.AlterClientQuotaOp) []kadm.AlterClientQuotaEntry {
	return []kadm.AlterClientQuotaEntry{{Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user}}, Ops: ops}}
}

func quotaError(results kadm.AlteredClientQuotas, err error) error {
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return err
}

func (a *Admin) alterQuotas(ctx context.Context, user string, ops ...kadm.AlterClientQuotaOp) error {
	if a.Lacks(Quotas) {
		return nil
	}
	return quotaError(a.client.AlterClientQuotas(ctx, quotaEntry(user, ops...)))
}

// Roster is all users as Kafka has them. What Kafka lacks is nil.
type Roster struct {
	logins kadm.DescribedUserSCRAMs
	rights map[string][]right
	quotas map[userQuota]float64
}

type userQuota struct{ user, quota string }

// Roster reads every login, ACL and user quota.
func (a *Admin) Roster(ctx context.Context) (r Roster, err error) {
	if !a.Lacks(Users) {
		r.logins, err = a.client.DescribeUserSCRAMs(ctx)
	}
	if err == nil && !a.Lacks(ACLs) {
		r.rights, err = a.rights(ctx, nil)
	}
	if err != nil || a.Lacks(Quotas) {
		return r, kafka.Explain(err)
	}
	const anyName = 2
	described, err := a.client.DescribeClientQuotas(ctx, true, []kadm.DescribeClientQuotaComponent{{Type: "user", MatchType: anyName}})
	r.quotas = map[userQuota]float64{}
	for _, entry := range described {
		for _, value := range entry.Values {
			if name := entry.Entity[0].Name; name != nil {
				r.quotas[userQuota{*name, value.Key}] = value.Value
			}
		}
	}
	return r, kafka.Explain(err)
}

// Drift says how a user differs from what it should be, or returns "".
func (r Roster) Drift(u User) string {
	switch held := r.rights[u.Name]; {
	case r.logins != nil && !u.Supplied && len(r.logins[u.Name].CredInfos) == 0:
		return fmt.Sprintf("The Kafka user %s was removed.", u.Name)
	case r.rights != nil && len(except(u.rights, held))+len(except(held, u.rights)) > 0:
		return fmt.Sprintf("The ACLs of the Kafka user %s were changed.", u.Name)
	case r.quotas != nil && r.quotas[userQuota{u.Name, u.quota}] != float64(u.rate):
		return fmt.Sprintf("The quota of the Kafka user %s was changed.", u.Name)
	}
	return ""
}
