package tenants

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestNames(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "acme": true, "acme-eu2": true, strings.Repeat("a", 40): true,
		"": false, "Acme": false, "a.b": false, "a_b": false, "-a": false, "a-": false, "1a": false,
		"acme\n": false, "é": false, strings.Repeat("a", 41): false,
	} {
		if err := CheckName(name); (err == nil) != valid {
			t.Errorf("CheckName(%q) = %v", name, err)
		}
	}
}

func TestNamespacesNeverOverlap(t *testing.T) {
	name := rapid.StringMatching(`[ab]([ab-]{0,3}[ab])?`)
	rapid.Check(t, func(t *rapid.T) {
		one, other := Namespace{Name: name.Draw(t, "one")}, Namespace{Name: name.Draw(t, "other")}
		for _, prefix := range one.TopicPrefixes() {
			if other.HoldsTopic(prefix+"x") != (one.Name == other.Name) {
				t.Fatalf("%s and the topic %sx", other.Name, prefix)
			}
		}
		if other.HoldsTopic(one.PrivatePrefix()) {
			t.Fatalf("%s can read %s", other.Name, one.PrivatePrefix())
		}
	})
}

func TestSizesAndDurationsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Size{
		`1024`: KiB, `"1024"`: KiB, `"10GiB"`: 10 * GiB, `"10 GB"`: 10e9, `"1.5mib"`: 1536 * KiB, `1e6`: 1e6,
	} {
		var got Size
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("size %s = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour,
		"1.5s": 1500 * time.Millisecond,
	} {
		var got, again Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || got != Duration(want) {
			t.Errorf("duration %s = %v, %v", text, got, err)
		}
		if err := again.UnmarshalText([]byte(got.String())); err != nil || again != got {
			t.Errorf("%s reads back as %v, %v", got, again, err)
		}
	}
	for _, text := range []string{"", "d", "7", "7 days", "-1d", "99999999d"} {
		if new(Duration).UnmarshalText([]byte(text)) == nil {
			t.Errorf("accepted the duration %q", text)
		}
	}
}

func TestOverridesReplaceOnlyWhatTheyName(t *testing.T) {
	want := DefaultLimits()
	want.MaxConnectors = 0
	if got := DefaultLimits().With(Overrides{MaxConnectors: new(0)}); got != want {
		t.Errorf("got %+v", got)
	}
	faults := Overrides{MaxRecordBytes: new(GiB), MaxConnectors: new(-1), MaxPartitions: new(5)}.Check("limits.")
	if len(faults) != 2 ||
		!strings.Contains(faults.Error(), "limits.maxRecordBytes: choose a value from 4.0 KiB to 16 MiB") {
		t.Errorf("got %v", faults)
	}
}

func TestNullResetsALimit(t *testing.T) {
	const text = `{"maxConnectors":3,"storageBytes":null}`
	var change LimitsChange
	err := json.Unmarshal([]byte(text), &change)
	if err != nil || *change.Set.MaxConnectors != 3 || len(change.Reset) != 1 || change.Reset[0] != "storageBytes" {
		t.Fatalf("got %+v, %v", change, err)
	}
	if again, err := json.Marshal(change); err != nil || string(again) != text {
		t.Errorf("got %s, %v", again, err)
	}
}
