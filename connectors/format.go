package connectors

import "cmp"

// FormatOptions configures the records.
type FormatOptions struct {
	Encoding   string `json:"encoding,omitempty" enum:"json"`
	Dialect    string `json:"dialect,omitempty" enum:"headgate,debezium" doc:"debezium gives every value Debezium's own bytes, and the next four Debezium's defaults."`
	Decimals   string `json:"decimals,omitempty" enum:"string,precise,double"`
	Times      string `json:"times,omitempty" enum:"iso,adaptive,adaptive_time_microseconds,microseconds,nanoseconds,isostring,connect"`
	Intervals  string `json:"intervals,omitempty" enum:"iso,numeric,string"`
	HStore     string `json:"hstore,omitempty" enum:"text,json,map"`
	Binary     string `json:"binary,omitempty" enum:"bytes,base64,base64-url-safe,hex"`
	OtherTypes string `json:"otherTypes,omitempty" enum:"text,binary" doc:"How a type that Debezium does not know is sent."`

	Schemas        bool  `json:"schemas" required:"false" doc:"Wrap keys and values with their schemas, as Kafka Connect's JsonConverter does."`
	KeySchemas     *bool `json:"keySchemas,omitempty" doc:"Overrides schemas for keys."`
	ContextHeaders bool  `json:"contextHeaders,omitempty" doc:"Add Debezium's __debezium.context headers."`
	NoTombstones   bool  `json:"noTombstones,omitempty" doc:"Send no tombstone after a delete."`
}

// Debezium is the dialect that is not the default.
const Debezium = "debezium"

// HasKeySchemas reports whether keys are wrapped with their schemas.
func (f FormatOptions) HasKeySchemas() bool { return *cmp.Or(f.KeySchemas, &f.Schemas) }

// withUsual replaces each choice by what pick makes of it and of the dialect's default.
func (f FormatOptions) withUsual(pick func(choice, usual string) string) FormatOptions {
	usual := FormatOptions{Decimals: "string", Times: "iso", Intervals: "iso", HStore: "text"}
	if f.Dialect == Debezium {
		usual = FormatOptions{Decimals: "precise", Times: "adaptive", Intervals: "numeric", HStore: "json"}
	}
	f.Encoding, f.Dialect, f.Binary, f.OtherTypes = pick(f.Encoding, "json"), pick(f.Dialect, "headgate"), pick(f.Binary, "bytes"), pick(f.OtherTypes, "text")
	f.Decimals, f.Times, f.Intervals, f.HStore = pick(f.Decimals, usual.Decimals), pick(f.Times, usual.Times), pick(f.Intervals, usual.Intervals), pick(f.HStore, usual.HStore)
	if f.HasKeySchemas() == f.Schemas {
		f.KeySchemas = nil
	}
	return f
}

func (f FormatOptions) withDefaults() FormatOptions {
	return f.withUsual(func(choice, usual string) string { return cmp.Or(choice, usual) })
}

func (f FormatOptions) withoutDefaults() FormatOptions { return f.withUsual(unless) }
