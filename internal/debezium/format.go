package debezium

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

var encodings = map[string]string{
	"org.apache.kafka.connect.json.JsonConverter":            "json",
	"io.confluent.connect.avro.AvroConverter":                connectors.Avro,
	"org.apache.kafka.connect.storage.StringConverter":       connectors.Text,
	"org.apache.kafka.connect.converters.ByteArrayConverter": connectors.Text,
	"io.debezium.converters.BinaryDataConverter":             connectors.Text,
}

func (c *converter) readFormat() {
	f := &c.Spec.Format
	*f = connectors.FormatOptions{
		Dialect:        connectors.Debezium,
		Decimals:       c.choice("decimal.handling.mode", "precise", "double", "string"),
		Binary:         c.choice("binary.handling.mode", "bytes", "base64", "base64-url-safe", "hex"),
		SchemaNames:    c.adjustment("schema.name.adjustment.mode"),
		FieldNames:     c.adjustment("field.name.adjustment.mode"),
		ContextHeaders: c.flag("extended.headers.enabled", true),
		NoTombstones:   !c.flag("tombstones.on.delete", true),
	}
	c.readTypeModes()
	if c.flag("sanitize.field.names", false) && f.FieldNames == "none" { // Debezium had it before 2.2.
		f.FieldNames = "avro"
	}
	if c.flag("include.unknown.datatypes", false) {
		f.OtherTypes = "binary"
	}
	key := c.readConverter("key.converter")
	value := c.readConverter("value.converter")
	f.KeyEncoding = key.encoding
	f.KeySchemas = &key.schemas
	f.Encoding = value.encoding
	f.Schemas = value.schemas
	f.Registry = cmp.Or(value.registry, key.registry)
	if key.registry != "" && key.registry != f.Registry {
		c.refuse("key.converter.schema.registry.url", "use one registry, with one login, for keys and values")
	}
}

// readTypeModes reads the modes that differ between the connectors.
func (c *converter) readTypeModes() {
	f := &c.Spec.Format
	times := []string{"adaptive_time_microseconds", "microseconds", "nanoseconds", "isostring", "connect"}
	if c.Class.ReadsBinlog() {
		f.Times = c.choice("time.precision.mode", times...)
		f.UnsignedBigints = c.choice("bigint.unsigned.handling.mode", "long", "precise")
		return
	}
	f.Times = c.choice("time.precision.mode", append([]string{"adaptive"}, times...)...)
	f.HStore = c.choice("hstore.handling.mode", "json", "map")
	f.Intervals = c.choice("interval.handling.mode", "numeric", "string")
}

func (c *converter) adjustment(name string) string {
	return c.choice(name, "none", "avro", "avro_unicode")
}

// recordFormat is what one of Kafka Connect's converters does to keys or to values.
type recordFormat struct {
	encoding string
	schemas  bool
	registry string
}

func (c *converter) readConverter(name string) recordFormat {
	class := c.get(name)
	encoding := encodings[class]
	if class == "" {
		encoding = "json"
		c.judged[name] = Finding{name, Honoured, "It is not set, so the worker's is taken to be JsonConverter. " +
			"If that is another, or has other settings, add them to the config."}
	}
	switch encoding {
	case "json":
		return recordFormat{encoding: encoding, schemas: c.flag(name+".schemas.enable", true)}
	case connectors.Text:
		return recordFormat{encoding: encoding}
	case connectors.Avro:
		return recordFormat{encoding: encoding, registry: c.readRegistry(name)}
	default:
		c.refuse(name, "use JsonConverter, StringConverter, ByteArrayConverter, or Confluent's AvroConverter")
		return recordFormat{encoding: "json"}
	}
}

// builtInRegistry matches the URL of a tenant's own registry.
var builtInRegistry = regexp.MustCompile(`/v1/tenants/[^/]+/registry/?$`)

// readRegistry returns the URL of an Avro converter's registry, with its login, or "" for the built-in one.
func (c *converter) readRegistry(name string) string {
	first, _, _ := strings.Cut(c.get(name+".schema.registry.url"), ",")
	c.choice(name+".basic.auth.credentials.source", "url", "user_info")
	login := cmp.Or(c.secret(name+".basic.auth.user.info"), c.secret(name+".schema.registry.basic.auth.user.info"))
	address, err := url.Parse(first)
	switch {
	case err != nil:
		c.refuse(name+".schema.registry.url", "give a URL")
		return ""
	case first == "" || builtInRegistry.MatchString(first):
		c.remark(name, "Schemas go to the tenant's built-in registry.")
		return ""
	case login == "":
		return first
	}
	user, password, _ := strings.Cut(login, ":")
	address.User = url.UserPassword(user, password)
	if password == Hidden {
		address.User = url.User(user)
	}
	return address.String()
}
