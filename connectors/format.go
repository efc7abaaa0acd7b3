package connectors

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// FormatOptions configures the records.
type FormatOptions struct {
	Encoding    string `json:"encoding,omitempty" enum:"json,avro,text"`
	KeyEncoding string `json:"keyEncoding,omitempty" enum:"json,avro,text" doc:"Overrides encoding for keys."`
	Registry    string `json:"registry,omitempty" doc:"For Avro: the URL of a schema registry, in place of the built-in one. Answers leave its password out."`
	Dialect     string `json:"dialect,omitempty" enum:"headgate,debezium" doc:"debezium gives every value Debezium's own bytes, and the next four Debezium's defaults."`
	Decimals    string `json:"decimals,omitempty" enum:"string,precise,double"`
	Times       string `json:"times,omitempty" enum:"iso,adaptive,adaptive_time_microseconds,microseconds,nanoseconds,isostring,connect"`
	Intervals   string `json:"intervals,omitempty" enum:"iso,numeric,string"`
	HStore      string `json:"hstore,omitempty" enum:"text,json,map"`
	Binary      string `json:"binary,omitempty" enum:"bytes,base64,base64-url-safe,hex"`
	OtherTypes  string `json:"otherTypes,omitempty" enum:"text,binary" doc:"How a type that Debezium does not know is sent."`
	SchemaNames string `json:"schemaNames,omitempty" enum:"none,avro,avro_unicode" doc:"How the names of schemas are adjusted."`
	FieldNames  string `json:"fieldNames,omitempty" enum:"none,avro,avro_unicode" doc:"How the names of columns are adjusted."`

	UnsignedBigints string `json:"unsignedBigints,omitempty" enum:"long,precise" doc:"Under Debezium's dialect, a BIGINT UNSIGNED is an int64 that wraps around, or a decimal."`

	Schemas        bool  `json:"schemas" required:"false" doc:"Wrap keys and values with their schemas, as Kafka Connect's JsonConverter does."`
	KeySchemas     *bool `json:"keySchemas,omitempty" doc:"Overrides schemas for keys."`
	ContextHeaders bool  `json:"contextHeaders,omitempty" doc:"Add Debezium's __debezium.context headers."`
	NoTombstones   bool  `json:"noTombstones,omitempty" doc:"Send no tombstone after a delete."`
}

// Debezium is the dialect that is not the default.
const Debezium = "debezium"

// The encodings beside JSON.
const (
	Avro = "avro"
	Text = "text"
)

// Encodings returns the encodings of keys and of values.
func (f FormatOptions) Encodings() (key, value string) {
	return cmp.Or(f.KeyEncoding, f.Encoding), f.Encoding
}

// UsesAvro reports whether keys or values are encoded as Avro.
func (f FormatOptions) UsesAvro() bool { return f.Encoding == Avro || f.KeyEncoding == Avro }

// UsesOwnRegistry reports whether the schemas go to the built-in registry.
func (f FormatOptions) UsesOwnRegistry() bool { return f.UsesAvro() && f.Registry == "" }

func (f FormatOptions) validate(faults *field.Errors) {
	if f.Registry == "" {
		return
	}
	u, err := url.Parse(f.Registry)
	isHTTP := err == nil && slices.Contains([]string{"http", "https"}, u.Scheme) && u.Hostname() != ""
	if !isHTTP || strings.ContainsAny(f.Registry, "?#") || atBeyondHost(f.Registry) {
		faults.Add(
			"format.registry",
			"write it like https://user:password@registry.example.com, "+
				"and percent-encode any of / ? # %% and space in the password",
		)
	}
	if !f.UsesAvro() {
		faults.Add("format.registry", "only Avro has a registry: remove it, or set format.encoding to avro")
	}
}

// fixedPart returns the options that decide the records' bytes, and so cannot change.
// The registry's address is among them, since another registry would give every key another schema id.
func (f FormatOptions) fixedPart() FormatOptions {
	if u, err := url.Parse(f.Registry); err == nil {
		u.User = nil
		f.Registry = u.String()
	}
	return f
}

// HasKeySchemas reports whether keys are wrapped with their schemas.
func (f FormatOptions) HasKeySchemas() bool { return *cmp.Or(f.KeySchemas, &f.Schemas) }

// againstDefaults replaces each option by what pick makes of its value and of the dialect's default.
// Options that only repeat what holds without them are always left out.
func (f FormatOptions) againstDefaults(pick func(value, usual string) string) FormatOptions {
	usual := FormatOptions{Decimals: "string", Times: "iso", Intervals: "iso", HStore: "text"}
	if f.Dialect == Debezium {
		usual = FormatOptions{Decimals: "precise", Times: "adaptive", Intervals: "numeric", HStore: "json"}
	}
	f.Encoding = pick(f.Encoding, "json")
	f.Dialect = pick(f.Dialect, "headgate")
	f.Binary = pick(f.Binary, "bytes")
	f.OtherTypes = pick(f.OtherTypes, "text")
	f.Decimals = pick(f.Decimals, usual.Decimals)
	f.Times = pick(f.Times, usual.Times)
	f.Intervals = pick(f.Intervals, usual.Intervals)
	f.HStore = pick(f.HStore, usual.HStore)

	f.KeyEncoding = unless(f.KeyEncoding, f.Encoding)
	f.UnsignedBigints = unless(f.UnsignedBigints, "long")
	f.SchemaNames = unless(f.SchemaNames, "none")
	f.FieldNames = unless(f.FieldNames, "none")
	if f.HasKeySchemas() == f.Schemas {
		f.KeySchemas = nil
	}
	return f
}

func (f FormatOptions) withDefaults() FormatOptions {
	return f.againstDefaults(func(value, usual string) string { return cmp.Or(value, usual) })
}

func (f FormatOptions) withoutDefaults() FormatOptions { return f.againstDefaults(unless) }
