package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

var usageList = listing[tenants.ConnectorUsage]{"CONNECTOR,STORAGE,PARTITIONS,EVENTS WRITTEN,BYTES WRITTEN", "There is no connector yet.", func(u tenants.ConnectorUsage) []string {
	if u.Deleted {
		u.Connector += " (deleted)"
	}
	return []string{u.Connector, u.StorageBytes.String(), count(u.Partitions), count(u.Events), tenants.Size(u.Bytes).String()}
}}

var hourList = listing[tenants.HourlyUsage]{"HOUR (UTC),TENANT,CONNECTOR,STORAGE,EVENTS WRITTEN,BYTES WRITTEN", "Nothing was used in those hours.", func(h tenants.HourlyUsage) []string {
	return []string{h.Hour.Format("2006-01-02 15:04"), h.Tenant, h.Connector, h.StorageBytes.String(), count(h.Events), tenants.Size(h.Bytes).String()}
}}

func (s *session) printShare(t tenants.Tenant, usage tenants.Usage) {
	s.out.facts("Storage", outOf(usage.StorageBytes, t.Limits.StorageBytes)+", then "+string(t.Limits.WhenFull),
		"Connectors", fmt.Sprintf("%d of %d", usage.Connectors, t.Limits.MaxConnectors), "Partitions", fmt.Sprintf("%d of %d", usage.Partitions, t.Limits.MaxPartitions))
	s.out.printf("\n")
}

func (s *session) usageCommand() *cobra.Command {
	var hours, asCSV bool
	var from, to time.Time
	cmd := s.command("usage [TENANT]", "Show what a tenant has of its share, now or by the hour",
		"headgate tenant usage acme\nheadgate tenant usage --csv --from 2025-03-01 --to 2025-04-01   # for an operator, of all tenants", func(args []string) error {
			if !hours && !asCSV && from.IsZero() && to.IsZero() {
				return s.onTenant(func(t tenants.Tenant) error {
					usage, err := s.api.Usage(s.ctx, t.Name)
					return show(s, usage, err, func() {
						s.printShare(t, usage)
						usageList.print(s, usage.ByConnector)
					})
				})(args)
			}
			s.tenantFlag = cmp.Or(strings.Join(args, ""), s.tenantFlag)
			return s.ofOwner(func(owner string, _ []string) error {
				rows, err := collect(s.api.HourlyUsage(s.ctx, owner, from, cmp.Or(to, time.Now().Add(time.Hour))))
				if err != nil || !asCSV {
					return hourList.in(s)(rows, err)
				}
				out := tenants.NewUsageFile(s.out)
				for _, row := range rows {
					_ = out.Write(row.Record())
				}
				out.Flush()
				return out.Error()
			})(nil)
		})
	formats := []string{time.DateOnly, time.RFC3339}
	cmd.Flags().BoolVar(&hours, "hours", false, "by the hour and connector, as each of the next three also gives")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "as CSV")
	cmd.Flags().TimeVar(&from, "from", time.Time{}, formats, "the first hour: a date in UTC, or a time in RFC 3339")
	cmd.Flags().TimeVar(&to, "to", time.Time{}, formats, "the first hour to leave out")
	return cmd
}

var topicList = listing[tenants.HeldTopic]{"NAME,STATE,CONNECTOR,PARTITIONS,SIZE", "There is no topic yet.", func(t tenants.HeldTopic) []string {
	return []string{t.Name, string(t.State), t.Connector, count(t.Partitions), t.StorageBytes.String()}
}}

func (s *session) topicCommand() *cobra.Command {
	var yes bool
	return family("topic", "List a tenant's topics, and delete those that were kept",
		s.command("list", "List the topics with their sizes", "headgate topic list",
			s.ofTenant(func(tenant string, _ []string) error { return topicList.in(s)(collect(s.api.Topics(s.ctx, tenant))) })),
		addYes(s.command("delete NAME", "Delete a topic that no connector writes to", "headgate topic delete acme.shop.public.orders", s.ofTenant(func(tenant string, args []string) error {
			if err := s.confirm(yes, args[0], "This deletes every record in the topic, read or not."); err != nil {
				return err
			}
			topic, err := s.api.DeleteTopic(s.ctx, tenant, args[0])
			return done(s, topic, err, "Deleting %s.", topic.Name)
		})), &yes),
	)
}

var groupList = listing[tenants.Group]{"NAME,STATE,TOPICS,LAG", "No consumer group has read the tenant's topics yet.", func(g tenants.Group) []string {
	return []string{g.Name, map[bool]string{true: "active", false: "idle"}[g.Active], count(len(g.Topics)), count(g.Lag)}
}}

func (s *session) groupCommand() *cobra.Command {
	return family("group", "See a tenant's consumer groups", s.command("list", "List the groups with their lag", "headgate group list",
		s.ofTenant(func(tenant string, _ []string) error { return groupList.in(s)(s.api.Groups(s.ctx, tenant)) })))
}
