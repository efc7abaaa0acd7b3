package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// Verify tries every feature that the operator has not waived. Once it has succeeded, it does nothing.
// Any error but a health.UnfitError means that Kafka has not answered.
func (a *Admin) Verify(ctx context.Context) error {
	if a.verified.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, a.raw)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return &health.UnfitError{Reason: "Kafka refuses the login: check --kafka-user and --kafka-password"}
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return &health.UnfitError{Reason: "Kafka's listener does not take that kind of login: check --kafka-mechanism"}
	case err != nil:
		return fmt.Errorf("%w: check --kafka-brokers and the --kafka-tls settings", err)
	}

	var refused []string
	for _, p := range a.probes() {
		if a.Lacks(p.feature) {
			continue
		}
		err := p.run(ctx, versions)
		if err == nil {
			continue
		}
		refusal, ok := errors.AsType[*kerr.Error](err)
		if !ok || !slices.Contains(lastingRefusals, refusal) {
			return err
		}
		refused = append(refused, fmt.Sprintf("%s (%s; without it, you %s)", p.feature, refusal.Message, p.instead))
	}
	if len(refused) > 0 {
		return &health.UnfitError{Reason: "Kafka does not let --kafka-user manage " + strings.Join(refused, ", ") +
			": grant that, or name it in --kafka-without"}
	}
	a.verified.Store(true)
	return nil
}

// probe tries one feature.
type probe struct {
	feature Feature
	// request is one that the brokers must know for the feature to work.
	request kmsg.Key
	try     func(context.Context) error
	// instead says what an operator does who waives the feature.
	instead string
}

func (a *Admin) probes() []probe {
	return []probe{
		{Users, kmsg.AlterUserSCRAMCredentials, a.tryUsers, "supply each tenant's logins"},
		{ACLs, kmsg.DescribeACLs, a.tryACLs, "set each login's ACLs yourself"},
		{Quotas, kmsg.AlterClientQuotas, a.tryQuotas, "leave readBytesPerSecond unenforced"},
		{Sizes, kmsg.DescribeLogDirs, a.trySizes, "leave storageBytes unenforced"},
	}
}

func (p probe) run(ctx context.Context, versions *kmsg.ApiVersionsResponse) error {
	for _, key := range versions.ApiKeys {
		if key.ApiKey == int16(p.request) {
			return p.try(ctx)
		}
	}
	return kerr.UnsupportedVersion
}

// lastingRefusals are the answers that trying again does not change.
var lastingRefusals = []*kerr.Error{
	kerr.ClusterAuthorizationFailed,
	kerr.SecurityDisabled,
	kerr.UnsupportedVersion,
	kerr.PolicyViolation,
	kerr.InvalidRequest,
}

// unusedName returns a name that is outside every tenant's namespace.
func unusedName() string { return "_headgate-probe-" + secret.NewID() }

// tryUsers makes and deletes a user. Meanwhile it checks that a user without ACLs can do nothing, since no setting
// that Kafka reports would show that.
func (a *Admin) tryUsers(ctx context.Context) error {
	user, password := unusedName(), secret.NewPassword()
	err := a.createLogin(ctx, user, password)
	var reached string
	if err == nil {
		reached, err = a.foreignAccess(ctx, user, password, func(string) bool { return false })
	}
	err = errors.Join(err, a.deleteLogin(ctx, user))
	if errors.Is(err, kerr.UnsupportedSaslMechanism) {
		return &health.UnfitError{
			Reason: "Kafka's listener does not take SCRAM-SHA-512, by which tenants' users log in: " +
				"add it to sasl.enabled.mechanisms",
		}
	}
	if reached != "" {
		return &health.UnfitError{
			Reason: fmt.Sprintf("Kafka lets a user without ACLs reach %s, so tenants would not be kept apart: "+
				"turn its authorizer on and allow.everyone.if.no.acl.found off, and remove the ACLs of User:*", reached),
		}
	}
	return err
}

func (a *Admin) tryACLs(ctx context.Context) error {
	_, err := a.describeACLs(ctx, &a.cluster.User)
	return err
}

func (a *Admin) tryQuotas(ctx context.Context) error {
	entry := quotaEntry(unusedName(), kadm.AlterClientQuotaOp{Key: readQuota, Value: 1 << 20})
	return quotaError(a.client.ValidateAlterClientQuotas(ctx, entry))
}

func (a *Admin) trySizes(ctx context.Context) error {
	brokers, err := a.client.ListBrokers(ctx)
	if err == nil && len(brokers) > 0 {
		_, err = a.client.DescribeBrokerLogDirs(ctx, brokers[0].NodeID, kadm.TopicsSet{unusedName(): {0: {}}})
	}
	return err
}

// CheckConfined logs in as a user that the operator supplied, and refuses it if it reaches beyond the tenant's
// namespace.
func (a *Admin) CheckConfined(
	ctx context.Context,
	ns tenants.Namespace,
	role tenants.Role,
	user, password string,
) error {
	reached, err := a.foreignAccess(ctx, user, password, func(topic string) bool {
		isWritersOwn := role == tenants.Writer && strings.HasPrefix(topic, ns.PrivatePrefix())
		return ns.HoldsTopic(topic) || isWritersOwn
	})
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return connectors.Block(
			"Kafka refuses the login of the %s %s. The operator must supply it again, with its SCRAM-SHA-512 password.",
			role,
			user,
		)
	case reached != "":
		return connectors.Block(
			"The %s %s can reach %s. The operator must take that right away, or supply a user of this tenant's own.",
			role,
			user,
			reached,
		)
	}
	return kafka.Explain(err)
}

// foreignAccess logs in as a user, and says what it can reach that is not its own. It returns "" if there is nothing.
func (a *Admin) foreignAccess(ctx context.Context, user, password string, own func(topic string) bool) (string, error) {
	client, err := a.cluster.As(user, password).Client()
	if err != nil {
		return "", err
	}
	defer client.Close()
	visible, err := kafka.MeasureTopics(ctx, client, func(string) bool { return false })
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(visible.Topics, func(topic string) bool { return !own(topic) }) {
		return "others' topics", nil
	}

	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(unusedName())}}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return "", err
	}
	if len(response.Topics) != 1 || response.Topics[0].ErrorCode != kerr.TopicAuthorizationFailed.Code {
		return "topics of any name", nil
	}
	switch err := kadm.NewClient(client).FindGroupCoordinators(ctx, unusedName()).Error(); {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return "", nil
	case err != nil:
		return "", err
	default:
		return "groups of any name", nil
	}
}
