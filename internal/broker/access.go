package broker

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	scramIterations = 4096 // the passwords are random, so more would add nothing

	readQuota  = "consumer_byte_rate"
	writeQuota = "producer_byte_rate"
)

// GrantReader sets up the user that a tenant is given: it can read the tenant's topics and use the
// tenant's groups, and nothing else.
func (a *Admin) GrantReader(ctx context.Context, ns tenants.Namespace, password string, rate tenants.Size) error {
	return a.grant(ctx, ns.Reader(), password, readQuota, rate,
		kadm.NewACLs().Topics(ns.TopicPrefixes()...).Operations(kadm.OpRead, kadm.OpDescribe, kadm.OpDescribeConfigs),
		kadm.NewACLs().Groups(ns.GroupPrefix()).Operations(kadm.OpRead, kadm.OpDescribe, kadm.OpDelete),
	)
}

// GrantWriter sets up the user that workers produce as, so that the broker itself keeps a routing
// mistake inside the tenant's namespace.
func (a *Admin) GrantWriter(ctx context.Context, ns tenants.Namespace, password string, rate tenants.Size) error {
	return a.grant(ctx, ns.Writer(), password, writeQuota, rate,
		kadm.NewACLs().Topics(ns.TopicPrefixes()...).Operations(kadm.OpWrite, kadm.OpDescribe),
		kadm.NewACLs().Topics(ns.PrivatePrefix()).Operations(kadm.OpRead, kadm.OpWrite, kadm.OpDescribe),
		kadm.NewACLs().TransactionalIDs(ns.PrivatePrefix()).Operations(kadm.OpWrite, kadm.OpDescribe),
	)
}

// grant makes the login last, so that the user never exists without its quota, and returns once that login works.
func (a *Admin) grant(ctx context.Context, user, password, quota string, rate tenants.Size, acls ...*kadm.ACLBuilder) error {
	if err := a.alterQuotas(ctx, user, kadm.AlterClientQuotaOp{Key: quota, Value: float64(rate)}); err != nil {
		return kafka.Explain(err)
	}
	for _, acl := range acls {
		results, err := a.client.CreateACLs(ctx, acl.Allow("User:"+user).ResourcePatternType(kadm.ACLPatternPrefixed))
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		if err != nil {
			return kafka.Explain(err)
		}
	}
	altered, err := a.client.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha512, Iterations: scramIterations, Password: password}})
	if err := errors.Join(err, altered.Error()); err != nil {
		return kafka.Explain(err)
	}

	client, err := a.cluster.As(user, password).Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return eventually(ctx, func() error { return client.Ping(ctx) })
}

// Revoke removes a user, its ACLs and its quotas. The ACLs go first: they alone stop a connection that is already open.
func (a *Admin) Revoke(ctx context.Context, user string) error {
	results, err := a.client.DeleteACLs(ctx,
		kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow("User:"+user).AllowHosts().Operations(kadm.OpAny))
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	if err != nil {
		return kafka.Explain(err)
	}
	altered, err := a.client.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: user, Mechanism: kadm.ScramSha512}}, nil)
	if err := errors.Join(err, except(altered.Error(), kerr.ResourceNotFound)); err != nil {
		return kafka.Explain(err)
	}
	return kafka.Explain(a.alterQuotas(ctx, user, kadm.AlterClientQuotaOp{Key: readQuota, Remove: true}, kadm.AlterClientQuotaOp{Key: writeQuota, Remove: true}))
}

func (a *Admin) alterQuotas(ctx context.Context, user string, ops ...kadm.AlterClientQuotaOp) error {
	results, err := a.client.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user}}, Ops: ops}})
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return err
}
