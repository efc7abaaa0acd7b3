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
	scramIterations = 4096 // The passwords are random, so more would add nothing.

	readQuota  = "consumer_byte_rate"
	writeQuota = "producer_byte_rate"
)

// User is a Kafka user as it should be.
type User struct {
	Name string
	// Supplied says that the operator made the login, and that Headgate sets only its ACLs and quota.
	Supplied bool

	acls  []acl
	quota string
	rate  tenants.Size
}

// LeastReadQuota returns the lowest quota that lets the largest batch through.
// Kafka never serves a batch that is larger than ten seconds of the quota.
func LeastReadQuota(limits tenants.Limits) tenants.Size {
	return tenants.Size(maxMessageBytes(int(limits.MaxRecordBytes)) / 9)
}

// AsReader makes u a user for the tenant's consumers. It can read the tenant's topics and use groups with these
// prefixes, and nothing else. A quota binds only one user, so each of the tenant's readers gets a part of its rate.
func (u User) AsReader(ns tenants.Namespace, groupPrefixes []string, limits tenants.Limits, readers int) User {
	u.acls = readerACLs(ns, groupPrefixes)
	u.quota = readQuota
	u.rate = max(limits.ReadBytesPerSecond/tenants.Size(max(readers, 1)), LeastReadQuota(limits))
	return u
}

// AsWriter makes u the user that workers produce as, so that the broker itself keeps a routing
// mistake inside the tenant's namespace. Its quota only backs up the workers' own pacing. It is never
// below one record a second: the broker would answer a larger one by stalling the worker until it gave up.
func (u User) AsWriter(ns tenants.Namespace, limits tenants.Limits) User {
	u.acls = writerACLs(ns)
	u.quota = writeQuota
	u.rate = max(limits.WriteBytesPerSecond, limits.MaxRecordBytes)
	return u
}

// Barred returns u without any ACL. That also stops the connections that are open.
func (u User) Barred() User {
	u.acls = nil
	return u
}

// Grant gives a user its quota, ACLs and login, and returns once the login works.
// The login comes last, so that the user never exists without its quota.
func (a *Admin) Grant(ctx context.Context, u User, password string) error {
	if err := a.Verify(ctx); err != nil {
		return kafka.Explain(err)
	}
	if err := a.grants.Acquire(ctx, 1); err != nil {
		return connectors.Retry("It waits behind other changes to Kafka's users.").Because(err)
	}
	defer a.grants.Release(1)
	if err := a.alterQuotas(ctx, u.Name, kadm.AlterClientQuotaOp{Key: u.quota, Value: float64(u.rate)}); err != nil {
		return kafka.Explain(fmt.Errorf("set quota: %w", err))
	}
	if err := a.setACLs(ctx, u.Name, u.acls); err != nil {
		return kafka.Explain(fmt.Errorf("set ACLs: %w", err))
	}
	if u.Supplied {
		return nil
	}
	if err := a.createLogin(ctx, u.Name, password); err != nil {
		return kafka.Explain(fmt.Errorf("create login: %w", err))
	}
	return nil
}

func (a *Admin) createLogin(ctx context.Context, user, password string) error {
	login := kadm.UpsertSCRAM{User: user, Mechanism: kadm.ScramSha512, Iterations: scramIterations, Password: password}
	altered, err := a.client.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{login})
	if err := errors.Join(err, altered.Error()); err != nil {
		return err
	}
	client, err := a.cluster.As(user, password).Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return pollFor(Propagation).Do(ctx, func() error { return client.Ping(ctx) })
}

func (a *Admin) deleteLogin(ctx context.Context, user string) error {
	altered, err := a.client.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: user, Mechanism: kadm.ScramSha512}}, nil)
	return errors.Join(err, ignore(altered.Error(), kerr.ResourceNotFound))
}

// Revoke removes a user's ACLs, login and quotas.
// The ACLs go first, because they alone stop a connection that is already open.
func (a *Admin) Revoke(ctx context.Context, u User) error {
	if err := a.setACLs(ctx, u.Name, nil); err != nil {
		return kafka.Explain(fmt.Errorf("remove ACLs: %w", err))
	}
	if !u.Supplied {
		if err := a.deleteLogin(ctx, u.Name); err != nil {
			return kafka.Explain(fmt.Errorf("delete login: %w", err))
		}
	}
	removals := []kadm.AlterClientQuotaOp{{Key: readQuota, Remove: true}, {Key: writeQuota, Remove: true}}
	if err := a.alterQuotas(ctx, u.Name, removals...); err != nil {
		return kafka.Explain(fmt.Errorf("remove quotas: %w", err))
	}
	return nil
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
