package debezium

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

func (c *converter) readSource() {
	var address url.URL
	if c.Class.ReadsBinlog() {
		address = c.binlogAddress()
	} else {
		address = c.postgresAddress()
		c.readSlotAndPublication()
	}
	address.User = url.User(c.need("database.user"))
	if password := c.secret("database.password"); password != "" {
		address.User = url.UserPassword(address.User.Username(), password)
	}
	c.Spec.Source.URL = address.String()
	c.Spec.Source.TLS = connectors.TLS{
		CA:   c.pem("database.sslrootcert"),
		Cert: c.pem("database.sslcert"),
		Key:  c.pem("database.sslkey"),
	}
}

// hosts returns the part of a URL that names the servers.
// Debezium puts the port after whatever the host name is, so a list of hosts works too.
func (c *converter) hosts(defaultPort string) string {
	hosts := strings.Split(c.need("database.hostname"), ",")
	last := &hosts[len(hosts)-1]
	*last = net.JoinHostPort(strings.Trim(*last, "[]"), cmp.Or(c.get("database.port"), defaultPort))
	return strings.Join(hosts, ",")
}

// sslModes gives the URL's sslmode for each database.ssl.mode. The two connectors spell theirs differently.
var sslModes = map[string]string{
	"preferred": "prefer", "disabled": "disable", "required": "require", "verify_ca": "verify-ca",
	"verify_identity": "verify-full",
	"disable":         "disable", "trust": "require", "verify-ca": "verify-ca", "verify-full": "verify-full",
}

// binlogAddress names no database, since Debezium reads all of a server's.
func (c *converter) binlogAddress() url.URL {
	choices := []string{"preferred", "disabled", "required", "verify_ca", "verify_identity"}
	if c.Class == MariaDB {
		choices = []string{"disable", "trust", "verify-ca", "verify-full"}
	}
	query := url.Values{"sslmode": {sslModes[c.choice("database.ssl.mode", choices...)]}}
	return url.URL{Scheme: "mysql", Host: c.hosts("3306"), Path: "/", RawQuery: query.Encode()}
}

func (c *converter) postgresAddress() url.URL {
	sslMode := c.choice("database.sslmode", "prefer", "disable", "require", "verify-ca", "verify-full")
	query := url.Values{"sslmode": {sslMode}}
	if name := c.get("database.ApplicationName"); name != "" {
		query.Set("application_name", name)
	}
	target := c.choice("database.targetServerType",
		"any", "primary", "master", "preferprimary", "secondary", "prefersecondary")
	if strings.HasSuffix(target, "secondary") {
		query.Set("target_session_attrs", "standby")
	}
	return url.URL{
		Scheme:   "postgres",
		Host:     c.hosts("5432"),
		Path:     "/" + c.need("database.dbname"),
		RawQuery: strings.ReplaceAll(query.Encode(), "+", "%20"),
	}
}

func (c *converter) readSlotAndPublication() {
	c.Slot = cmp.Or(c.get("slot.name"), "debezium")
	c.Publication = cmp.Or(c.get("publication.name"), "dbz_publication")
	c.NamesPublication = c.get("publication.name") != ""
	switch c.choice("publication.autocreate.mode", "all_tables", "filtered", "no_tables", "disabled") {
	case "no_tables", "disabled": // Only the owner says what is published.
		c.UsePublication()
	default:
		c.MakePublication()
	}
	c.remark("slot.name", "It is taken over if it exists. Otherwise Headgate makes a slot of its own.")
	c.remark(
		"publication.autocreate.mode",
		"A publication that Headgate makes holds just the connector's tables. One that it finds is never altered.",
	)
	plugin := c.choice("plugin.name",
		"pgoutput", "decoderbufs", "wal2json", "wal2json_rds", "wal2json_streaming", "wal2json_rds_streaming")
	if plugin != "pgoutput" {
		c.remark("plugin.name", "A new slot uses pgoutput. One of another plugin cannot be taken over as it is.")
	}
}

// secret returns a secret untrimmed. It returns "" for Hidden, so that the connector keeps the secret that it has.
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
