package debezium

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestOldNamesGiveTheSameSpecAsNewOnes(t *testing.T) {
	for _, test := range []struct{ old, current string }{
		{
			"table.whitelist=public.a\ncolumn.blacklist=public.a.ssn",
			"table.include.list=public.a\ncolumn.exclude.list=public.a.ssn",
		},
		{
			"table.whitelist=public.a\ncolumn.whitelist=public.a.id",
			"table.include.list=public.a\ncolumn.include.list=public.a.id",
		},
		{
			"schema.whitelist=sales\ntable.blacklist=sales.cards",
			"schema.include.list=sales\ntable.exclude.list=sales.cards",
		},
		{"schema.blacklist=hr\nschema.exclude.list=hr", "schema.exclude.list=hr"},
		{"snapshot.mode=exported\nplugin.name=wal2json", ""},
		{
			"sanitize.field.names=true\ntruncate.handling.mode=include",
			"field.name.adjustment.mode=avro\nskipped.operations=none",
		},
		{
			"transforms=u\ntransforms.u.type=" + debeziumSMT + "UnwrapFromEnvelope",
			"transforms=u\ntransforms.u.type=" + debeziumSMT + "ExtractNewRecordState",
		},
	} {
		if got, want := convert(t, test.old), convert(t, test.current); got.Err() != nil || !got.Spec.Equal(want.Spec) {
			t.Errorf("%s\ngives %v and %+v", test.old, got.Err(), got.Spec)
		}
	}
}

func TestRefusalNeverAdvisesRemovingWhatNarrowsOrHides(t *testing.T) {
	removal := regexp.MustCompile(`(?i)remove|delete|leave it out`)
	for _, properties := range []string{
		"table.whitelist=public.a\ntable.include.list=public.b", `column.blacklist=.*\.ssn`, "column.whitelist=public.a.id",
		"table.whitelst=public.a", "columns.to.hide=public.a.ssn", "debezium.source.table.include.list=public.a",
		"collection.include.list=a.b",
		"database.whitelist=app", "database.table.include.list=public.a", "slot.stream.params=add-tables=public.a",
		"message.prefix.include.list=audit",
		"column.mask.hash.SHA-256.with.salt.x=public.a.ssn", "column.mask.hash.v2.MD5.with.salt.x=public.a.ssn",
		"column.truncate.to.0.chars=public.a.ssn",
		"table.include.list=.*_log\nschema.whitelist=a", "table.include.list=public.a\ncolumn.exclude.list=public.b.ssn",
		"transforms.f.type=" + debeziumSMT + "Filter",
		"transforms=m\ntransforms.m.type=" + kafkaSMT + "MaskField$Value\ntransforms.m.fields=ssn",
		"converters=mask", "post.processors=mask", "producer.override.interceptor.classes=Encrypt",
		"value.converter.encrypt.fields=ssn",
		"snapshot.select.statement.overrides=public.a", "snapshot.include.collection.list=public.a",
	} {
		name, _, _ := strings.Cut(properties[strings.LastIndex(properties, "\n")+1:], "=")
		err := convert(t, properties).Err()
		if err == nil || removal.MatchString(err.Error()) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s\ngives %v", properties, err)
		}
	}
}

func TestEmptyRuleIsRefused(t *testing.T) {
	base, _ := ParseConfig(usual)
	for _, name := range []string{
		"table.include.list", "table.exclude.list", "schema.include.list", "schema.blacklist", "column.exclude.list",
		"column.whitelist",
		"column.mask.with.4.chars", "column.truncate.to.1.chars", "column.mask.hash.MD5.with.salt.x",
		"message.prefix.exclude.list", "message.key.columns",
	} {
		for _, value := range []string{`""`, `" "`, `" , "`, "null"} {
			config, err := base.Patch(gjson.Parse(fmt.Sprintf(`{%q: %s}`, name, value)))
			if err == nil {
				err = Convert(config).Err()
			}
			if err == nil || !strings.Contains(err.Error(), name+": it is empty") {
				t.Errorf("%s as %s gives %v", name, value, err)
			}
		}
	}
}

func TestEmptyListOfTransformsIsTakenUnlessOneIsDefined(t *testing.T) {
	if err := convert(t, "transforms=").Err(); err != nil {
		t.Errorf("Kafka Connect's default gives %v", err)
	}
	err := convert(t, "transforms=\ntransforms.f.type="+debeziumSMT+"Filter").Err()
	if err == nil || !strings.Contains(err.Error(), "transforms.f.type") {
		t.Errorf("a filter that is left off the list gives %v", err)
	}
}

func TestExclusionThatCouldMatchNothingIsRefused(t *testing.T) {
	for _, value := range []string{
		"${SECRET_TABLES}", "public.a,{{ .more }}", "<no value>", `"public.cards"`,
		"'public.cards'",
	} {
		err := convert(t, "table.exclude.list="+value).Err()
		if err == nil || !strings.Contains(err.Error(), "table.exclude.list: it would match no name") {
			t.Errorf("%s gives %v", value, err)
		}
	}
}

func TestPatchWithNullRemovesARuleThatIsThere(t *testing.T) {
	old, _ := ParseConfig(usual + "column.exclude.list=public.a.ssn")
	if config, err := old.Patch(
		gjson.Parse(`{"column.exclude.list": null}`),
	); err != nil ||
		config.has("column.exclude.list") {
		t.Errorf("got %v, %v", config, err)
	}
}

func TestRuleThatJSONWouldLoseIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": "a", "config": {}, "table.include.list": "public.a"}`:                  "table.include.list: move it",
		`{"column.exclude.list": "public.a.ssn", "column.exclude.list": "public.b.ssn"}`: "given twice",
	} {
		if _, err := ParseConfig(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestHugeConfigIsRefused(t *testing.T) {
	var unknown strings.Builder
	for i := range 5_000 {
		fmt.Fprintf(&unknown, "key%d=1\n", i)
	}
	for properties, want := range map[string]string{
		unknown.String(): "at most 500 are read",
		"table.include.list=" + strings.Repeat("{,", 5_000): "at most 2000 entries",
	} {
		err := convert(t, properties).Err()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %.200v", properties, err)
		}
	}
}
