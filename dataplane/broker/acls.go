package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/tenants"
)

// acl is an ACL entry that allows an operation from any host. ACLs of other forms are the operator's, and are left
// alone.
type acl struct {
	kind      kmsg.ACLResourceType
	pattern   kmsg.ACLResourcePatternType
	name      string
	operation kmsg.ACLOperation
}

func onPrefixes(kind kmsg.ACLResourceType, prefixes []string, operations ...kmsg.ACLOperation) (acls []acl) {
	for _, prefix := range prefixes {
		for _, operation := range operations {
			acls = append(acls, acl{kind, kmsg.ACLResourcePatternTypePrefixed, prefix, operation})
		}
	}
	return acls
}

func readerACLs(ns tenants.Namespace, groupPrefixes []string) []acl {
	return slices.Concat(
		onPrefixes(
			kmsg.ACLResourceTypeTopic,
			ns.TopicPrefixes(),
			kmsg.ACLOperationRead,
			kmsg.ACLOperationDescribe,
			kmsg.ACLOperationDescribeConfigs,
		),
		onPrefixes(
			kmsg.ACLResourceTypeGroup,
			groupPrefixes,
			kmsg.ACLOperationRead,
			kmsg.ACLOperationDescribe,
			kmsg.ACLOperationDelete,
		),
	)
}

func writerACLs(ns tenants.Namespace) []acl {
	private := []string{ns.PrivatePrefix()}
	return slices.Concat(
		onPrefixes(
			kmsg.ACLResourceTypeTopic,
			append(ns.TopicPrefixes(), private...),
			kmsg.ACLOperationRead,
			kmsg.ACLOperationWrite,
			kmsg.ACLOperationDescribe,
		),
		onPrefixes(kmsg.ACLResourceTypeTransactionalId, private, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe),
		// Kafka tells the size of a topic only to those who may describe the cluster.
		[]acl{{kmsg.ACLResourceTypeCluster, kmsg.ACLResourcePatternTypeLiteral, "kafka-cluster", kmsg.ACLOperationDescribe}},
	)
}

const principalPrefix = "User:"

// describeACLs returns the ACLs of one user, or of all if user is nil.
func (a *Admin) describeACLs(ctx context.Context, user *string) (map[string][]acl, error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Host: new("*"), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if user != nil {
		request.Principal = new(principalPrefix + *user)
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("describe ACLs: %w", err)
	}
	acls := map[string][]acl{}
	for _, resource := range response.Resources {
		for _, entry := range resource.ACLs {
			name := strings.TrimPrefix(entry.Principal, principalPrefix)
			acls[name] = append(acls[name], acl{
				kind:      resource.ResourceType,
				pattern:   resource.ResourcePatternType,
				name:      resource.ResourceName,
				operation: entry.Operation,
			})
		}
	}
	return acls, nil
}

func except[T comparable](all, some []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(some, item) })
}

// setACLs gives a user exactly these ACLs.
func (a *Admin) setACLs(ctx context.Context, user string, wanted []acl) error {
	if a.Lacks(ACLs) {
		return nil
	}
	// A broker that lags may leave out an ACL that exists, so this repeats until the broker shows exactly those wanted.
	return pollFor(Propagation).Do(ctx, func() error {
		held, err := a.describeACLs(ctx, &user)
		if err != nil {
			return err
		}
		extra := except(held[user], wanted)
		missing := except(wanted, held[user])
		if len(extra) == 0 && len(missing) == 0 {
			return nil
		}
		return errors.Join(a.deleteACLs(ctx, user, extra), a.createACLs(ctx, user, missing), errACLsPending)
	})
}

var errACLsPending = errors.New("the ACLs have not reached the broker")

func (a *Admin) createACLs(ctx context.Context, user string, acls []acl) error {
	if len(acls) == 0 {
		return nil
	}
	var request kmsg.CreateACLsRequest
	for _, r := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: r.kind, ResourcePatternType: r.pattern, ResourceName: r.name, Operation: r.operation,
			Principal: principalPrefix + user, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = errors.Join(err, kerr.ErrorForCode(result.ErrorCode))
	}
	return err
}

func (a *Admin) deleteACLs(ctx context.Context, user string, acls []acl) error {
	if len(acls) == 0 {
		return nil
	}
	var request kmsg.DeleteACLsRequest
	for _, r := range acls {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: r.kind, ResourcePatternType: r.pattern, ResourceName: &r.name, Operation: r.operation,
			Principal: new(principalPrefix + user), Host: new("*"), PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = errors.Join(err, kerr.ErrorForCode(result.ErrorCode))
	}
	return err
}
