package debezium

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

var encodings = map[string]string{
	"org.apache.kafka.connect.json.JsonConverter": "json", "io.confluent.connect.avro.AvroConverter": connectors.Avro,
	"org.apache.kafka.connect.storage.StringConverter": connectors.Text, "org.apache.kafka.connect.converters.ByteArrayConverter": connectors.Text,
	"io.debezium.converters.BinaryDataConverter": connectors.Text,
}

func (c *converter) readFormat() {
	f := &c.Spec.Format
	*f = connectors.FormatOptions{
		Dialect:  connectors.Debezium,
		Decimals: c.choice("decimal.handling.mode", "precise", "double", "string"),
		Times:    c.choice("time.precision.mode", "adaptive", "adaptive_time_microseconds", "microseconds", "nanoseconds", "isostring", "connect"),
		Binary:   c.choice("binary.handling.mode", "bytes", "base64", "base64-url-safe", "hex"),
		HStore:   c.choice("hstore.handling.mode", "json", "map"), Intervals: c.choice("interval.handling.mode", "numeric", "string"),
		SchemaNames: c.adjustment("schema.name.adjustment.mode"), FieldNames: c.adjustment("field.name.adjustment.mode"),
		ContextHeaders: c.flag("extended.headers.enabled", true), NoTombstones: !c.flag("tombstones.on.delete", true),
	}
	if c.flag("sanitize.field.names", false) && f.FieldNames == "none" { // of Debezium before 2.2
		f.FieldNames = "avro"
	}
	if c.flag("include.unknown.datatypes", false) {
		f.OtherTypes = "binary"
	}
	var keySchemas bool
	var keyRegistry string
	f.KeyEncoding, keySchemas, keyRegistry = c.readConverter("key.converter")
	f.Encoding, f.Schemas, f.Registry = c.readConverter("value.converter")
	if f.KeySchemas, f.Registry = &keySchemas, cmp.Or(f.Registry, keyRegistry); keyRegistry != "" && keyRegistry != f.Registry {
		c.refuse("key.converter.schema.registry.url", "use one registry, with one login, for keys and values")
	}
}

func (c *converter) adjustment(name string) string {
	return c.choice(name, "none", "avro", "avro_unicode")
}

// builtIn ends the URL of a tenant's own registry.
var builtIn = regexp.MustCompile(`/v1/tenants/[^/]+/registry/?$`)

func (c *converter) readConverter(name string) (encoding string, schemas bool, registry string) {
	class := c.get(name)
	switch encoding = encodings[class]; {
	case class == "":
		c.judged[name] = Finding{name, Honoured, "It is not set, so the worker's is taken to be JsonConverter. If that is another, or has other settings, add them to the config."}
		fallthrough
	case encoding == "json":
		return "json", c.flag(name+".schemas.enable", true), ""
	case encoding == "":
		c.refuse(name, "use JsonConverter, StringConverter, ByteArrayConverter, or Confluent's AvroConverter")
		return "json", false, ""
	case encoding == connectors.Text:
		return encoding, false, ""
	}
	first, _, _ := strings.Cut(c.get(name+".schema.registry.url"), ",")
	c.choice(name+".basic.auth.credentials.source", "url", "user_info")
	address, err := url.Parse(first)
	login := cmp.Or(c.secret(name+".basic.auth.user.info"), c.secret(name+".schema.registry.basic.auth.user.info"))
	switch user, password, _ := strings.Cut(login, ":"); {
	case err != nil:
		c.refuse(name+".schema.registry.url", "give a URL")
	case first == "" || builtIn.MatchString(first):
		c.remark(name, "Schemas go to the tenant's built-in registry.")
	case login == "":
		registry = first
	default:
		if address.User = url.UserPassword(user, password); password == Hidden {
			address.User = url.User(user)
		}
		registry = address.String()
	}
	return encoding, false, registry
}
