package broker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// Groups lists the consumer groups whose names begin with prefix.
func (a *Admin) Groups(ctx context.Context, prefix string) ([]string, error) {
	listed, err := a.client.ListGroups(ctx)
	return slices.DeleteFunc(listed.Groups(), func(group string) bool { return !strings.HasPrefix(group, prefix) }), kafka.Explain(err)
}

// DeleteGroups deletes the consumer groups whose names begin with prefix.
func (a *Admin) DeleteGroups(ctx context.Context, prefix string) error {
	groups, err := a.Groups(ctx, prefix)
	if err != nil || len(groups) == 0 {
		return err
	}
	results, err := a.client.DeleteGroups(ctx, groups...)
	for _, result := range results {
		if errors.Is(result.Err, kerr.NonEmptyGroup) {
			return connectors.Retry("The consumer group %q still has members. They leave when their sessions time out.", result.Group)
		}
		err = errors.Join(err, except(result.Err, kerr.GroupIDNotFound))
	}
	return kafka.Explain(err)
}
