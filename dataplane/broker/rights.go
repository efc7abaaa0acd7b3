package broker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/tenants"
)

// right is an ACL that allows, from any host. ACLs of other forms are the operator's, and are left alone.
type right struct {
	kind      kmsg.ACLResourceType
	pattern   kmsg.ACLResourcePatternType
	name      string
	operation kmsg.ACLOperation
}

func onPrefixes(kind kmsg.ACLResourceType, prefixes []string, operations ...kmsg.ACLOperation) (rights []right) {
	for _, prefix := range prefixes {
		for _, operation := range operations {
			rights = append(rights, right{kind, kmsg.ACLResourcePatternTypePrefixed, prefix, operation})
		}
	}
	return rights
}

func readerRights(ns tenants.Namespace, groupPrefixes []string) []right {
	return slices.Concat(
		onPrefixes(kmsg.ACLResourceTypeTopic, ns.TopicPrefixes(), kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs),
		onPrefixes(kmsg.ACLResourceTypeGroup, groupPrefixes, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationDelete),
	)
}

func writerRights(ns tenants.Namespace) []right {
	private := []string{ns.PrivatePrefix()}
	return slices.Concat(
		onPrefixes(kmsg.ACLResourceTypeTopic, append(ns.TopicPrefixes(), private...), kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe),
		onPrefixes(kmsg.ACLResourceTypeTransactionalId, private, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe),
		// Kafka tells the size of a topic only to those who may describe the cluster.
		[]right{{kmsg.ACLResourceTypeCluster, kmsg.ACLResourcePatternTypeLiteral, "kafka-cluster", kmsg.ACLOperationDescribe}},
	)
}

const principalPrefix = "User:"

// rights returns the rights of one user, or of all if user is nil.
func (a *Admin) rights(ctx context.Context, user *string) (map[string][]right, error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Host: new("*"), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if user != nil {
		request.Principal = new(principalPrefix + *user)
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err != nil {
		return nil, err
	}
	rights := map[string][]right{}
	for _, resource := range response.Resources {
		for _, acl := range resource.ACLs {
			name := strings.TrimPrefix(acl.Principal, principalPrefix)
			rights[name] = append(rights[name], right{resource.ResourceType, resource.ResourcePatternType, resource.ResourceName, acl.Operation})
		}
	}
	return rights, kerr.ErrorForCode(response.ErrorCode)
}

func except[T comparable](all, some []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(some, item) })
}

// setRights gives a user exactly these rights.
func (a *Admin) setRights(ctx context.Context, user string, wanted []right) error {
	if a.Lacks(ACLs) {
		return nil
	}
	// A broker that lags could hide a right from us, so we ask until it shows what we have set.
	return Eventually(ctx, Propagation, func() error {
		held, err := a.rights(ctx, &user)
		extra, missing := except(held[user], wanted), except(wanted, held[user])
		if err != nil || len(extra)+len(missing) == 0 {
			return err
		}
		return errors.Join(a.deleteRights(ctx, user, extra), a.createRights(ctx, user, missing), errUnsettled)
	})
}

var errUnsettled = errors.New("the ACLs have not reached the broker")

func (a *Admin) createRights(ctx context.Context, user string, rights []right) error {
	var request kmsg.CreateACLsRequest
	for _, r := range rights {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: r.kind, ResourcePatternType: r.pattern, ResourceName: r.name, Operation: r.operation,
			Principal: principalPrefix + user, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	if len(rights) == 0 {
		return nil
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

func (a *Admin) deleteRights(ctx context.Context, user string, rights []right) error {
	var request kmsg.DeleteACLsRequest
	for _, r := range rights {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: r.kind, ResourcePatternType: r.pattern, ResourceName: &r.name, Operation: r.operation,
			Principal: new(principalPrefix + user), Host: new("*"), PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	if len(rights) == 0 {
		return nil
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
