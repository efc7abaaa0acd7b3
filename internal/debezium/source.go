package debezium

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func (c *converter) readSource() {
	query := url.Values{"sslmode": {c.choice("database.sslmode", "prefer", "disable", "require", "verify-ca", "verify-full")}}
	if name := c.get("database.ApplicationName"); name != "" {
		query.Set("application_name", name)
	}
	if target := c.choice("database.targetServerType", "any", "primary", "master", "preferprimary", "secondary", "prefersecondary"); strings.HasSuffix(target, "secondary") {
		query.Set("target_session_attrs", "standby")
	}
	// Debezium puts the port after whatever the host name is, so a list of hosts works too.
	hosts := strings.Split(c.need("database.hostname"), ",")
	last := &hosts[len(hosts)-1]
	*last = net.JoinHostPort(strings.Trim(*last, "[]"), cmp.Or(c.get("database.port"), "5432"))
	address := url.URL{
		Scheme: "postgres", User: url.User(c.need("database.user")), Path: "/" + c.need("database.dbname"), RawQuery: strings.ReplaceAll(query.Encode(), "+", "%20"),
		Host: strings.Join(hosts, ","),
	}
	if password := c.secret("database.password"); password != "" {
		address.User = url.UserPassword(address.User.Username(), password)
	}
	c.Spec.Source.URL = address.String()
	c.Spec.Source.TLS = connectors.TLS{CA: c.pem("database.sslrootcert"), Cert: c.pem("database.sslcert"), Key: c.pem("database.sslkey")}

	c.Slot, c.Publication = cmp.Or(c.get("slot.name"), "debezium"), cmp.Or(c.get("publication.name"), "dbz_publication")
	c.NamesPublication = c.get("publication.name") != ""
	switch c.choice("publication.autocreate.mode", "all_tables", "filtered", "no_tables", "disabled") {
	case "no_tables", "disabled": // Only the owner says what is published.
		c.UsePublication()
	default:
		c.MakePublication()
	}
	c.remark("slot.name", "It is taken over if it exists. Otherwise Headgate makes a slot of its own.")
	c.remark("publication.autocreate.mode", "A publication that Headgate makes holds just the connector's tables. One that it finds is never altered.")
	if c.choice("plugin.name", "pgoutput", "decoderbufs", "wal2json", "wal2json_rds", "wal2json_streaming", "wal2json_rds_streaming") != "pgoutput" {
		c.remark("plugin.name", "A new slot uses pgoutput. One of another plugin cannot be taken over as it is.")
	}
}

// secret returns "" for one that has been hidden, so that a connector keeps the one it has.
func (c *converter) secret(name string) string {
	if c.get(name) == Hidden {
		return ""
	}
	return c.config[name]
}

func (c *converter) pem(name string) string {
	text := c.secret(name)
	if text != "" && !strings.Contains(text, "-----BEGIN") {
		c.refuse(name, "Headgate reads no file for a connector: give the PEM text itself")
	}
	return text
}

func (c *converter) readBehaviour() {
	s := &c.Spec
	switch mode := c.choice("snapshot.mode", "initial", "exported", "no_data", "never", "initial_only", "when_needed", "always", "configuration_based", "custom"); mode {
	case "no_data", "never":
		s.Snapshot.Mode = connectors.SnapshotNever
	case "initial_only":
		s.Snapshot.Mode = connectors.SnapshotOnly
	case "when_needed":
		s.OnGap = connectors.Recopy
	case "always", "configuration_based", "custom":
		c.refuse("snapshot.mode", "choose initial, no_data, initial_only or when_needed; a copy can be asked for at any time, by a signal")
	}
	switch skipped := strings.Join(c.list("skipped.operations"), ","); strings.ToLower(skipped) {
	case "", "t":
		s.Truncates = connectors.SkipTruncates
	case "none":
	default:
		c.refuse("skipped.operations", "choose t or none, and drop other operations by the transform io.debezium.transforms.Filter, with a condition like value.op != 'u'")
	}
	if c.config.has("truncate.handling.mode") { // of Debezium before 2.0
		s.Truncates = map[string]string{"skip": connectors.SkipTruncates}[c.choice("truncate.handling.mode", "skip", "include")]
	}
	for _, name := range []string{"event.processing.failure.handling.mode", "event.converting.failure.handling.mode"} {
		if c.choice(name, "fail", "warn", "skip", "ignore") != "fail" {
			s.OnBadRecord = connectors.DeadLetter
			c.remark(name, "A record that cannot be sent is named in a topic of dead letters.")
		}
	}
	if c.choice("errors.tolerance", "none", "all") == "all" {
		s.OnBadRecord = connectors.DeadLetter
	}
	s.Transactions, s.Messages = c.flag("provide.transaction.metadata", false), c.get("message.prefix.exclude.list") != ".*"
	if c.get("message.prefix.exclude.list") != "" && s.Messages {
		c.refuse("message.prefix.exclude.list", "Headgate cannot choose among messages: exclude them all, by .*")
	}
	if millis := c.number("heartbeat.interval.ms"); millis > 0 {
		s.Heartbeat = new(min(tenants.Duration(max(time.Duration(millis)*time.Millisecond, time.Second).Round(time.Second)), tenants.Day))
		c.remark("heartbeat.interval.ms", "In whole seconds, to the topic <topic.prefix>.heartbeat.")
	}
	for _, channel := range c.list("signal.enabled.channels") {
		if channel != "source" {
			c.refuse("signal.enabled.channels", "list only source; signals can also be sent by POST to the connector's /signals")
		}
	}
	if signals := c.get("signal.data.collection"); signals != "" {
		schema, table, _ := strings.Cut(strings.ReplaceAll(signals, `"`, ""), ".")
		s.SignalTable = connectors.TableName{Schema: schema, Name: table}.String()
	}
}

func (c *converter) readTopics() {
	t := &c.Spec.Topics
	if t.Prefix = c.get("database.server.name"); t.Prefix == "" || c.get("topic.prefix") != "" {
		t.Prefix = c.need("topic.prefix")
	}
	c.remark("topic.prefix", "The tenant's name is put in front, unless it is in the tenant's namespace or the operator has granted it.")
	t.Delimiter, t.Partitions = c.choice("topic.delimiter", ".", "_"), max(c.number("topic.creation.default.partitions"), 0)
	t.Compact = c.choice("topic.creation.default.cleanup.policy", "delete", "compact") == "compact"
}
