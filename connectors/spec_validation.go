package connectors

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// reservedName cannot name a connector, because the API has a path of that name beside the connectors' paths.
const reservedName = "check"

// Validate returns, as field.Errors, all that is wrong with the spec beyond what the tags of its fields say.
func (s Spec) Validate() error {
	var faults field.Errors
	faults.Check("name", tenants.CheckName(s.Name))
	if s.Name == reservedName {
		faults.Add("name", "%q is reserved: choose another name", reservedName)
	}
	s.Source.validate(&faults)
	s.Format.validate(&faults)
	s.validateForKind(&faults)
	if s.Source.TakesOver() && s.Snapshot.Mode == SnapshotOnly {
		if s.Source.Slot != "" {
			faults.Add("source.slot", "remove it: a connector that only copies would drop the slot unread")
		} else {
			faults.Add("source.offset", "remove it: a connector that only copies does not go on from an offset")
		}
	}
	if prefix := s.Topics.Prefix; prefix != "" {
		faults.Check("topics.prefix", tenants.CheckKafkaName(prefix))
	}
	validateTransforms(&faults, s.Transforms)
	syntax := s.Syntax()
	for i, name := range s.ExcludeTables {
		_, err := syntax.ParsePattern(name)
		faults.Check(fmt.Sprintf("excludeTables[%d]", i), err)
	}
	faults = append(faults, tenants.Overrides{MaxWALBytes: s.MaxWALBytes}.Check("")...)
	checkPartitions(&faults, "topics.partitions", s.Topics.Partitions)
	if s.SignalTable != "" && !namesOneTable(s.SignalTable, syntax) {
		faults.Add("signalTable", "name one table in SQL spelling, like public.debezium_signal")
	}
	if s.Heartbeat != nil && !isValidHeartbeat(*s.Heartbeat) {
		faults.Add("heartbeat", "choose a value from 1s to 1d")
	}
	if len(s.Tables) == 0 || len(s.Tables) > MaxTables {
		faults.Add("tables", `list 1 to %d tables, like ["public.orders"]`, MaxTables)
		return faults
	}
	for i, entry := range s.Tables {
		_, err := syntax.ParsePattern(entry.Name)
		faults.Check(fmt.Sprintf("tables[%d]", i), err)
		checkPartitions(&faults, fmt.Sprintf("tables[%d].partitions", i), entry.Partitions)
		entry.validate(&faults, fmt.Sprintf("tables[%d]", i), syntax)
	}
	return faults.Err()
}

// validateForKind refuses the settings that belong to another kind of source.
func (s Spec) validateForKind(faults *field.Errors) {
	if s.Source.Kind() == MySQL {
		if s.Messages {
			faults.Add("messages", "remove it: only PostgreSQL has logical messages. An outbox table does the same job")
		}
		if s.MaxWALBytes != nil {
			faults.Add("maxWalBytes", "remove it: MySQL keeps no log for a connector, so there is nothing to limit")
		}
		return
	}
	const needless = "remove it: it is for MySQL, and PostgreSQL logs every cascade"
	if s.Cascades != "" {
		faults.Add("cascades", needless)
	}
	for i, entry := range s.Tables {
		if entry.Cascades != "" {
			faults.Add(fmt.Sprintf("tables[%d].cascades", i), needless)
		}
	}
}

// ValidateChange is Validate for a spec that is to replace old. Both have their defaults.
func (s Spec) ValidateChange(old Spec) error {
	faults, _ := errors.AsType[field.Errors](s.Validate())
	return append(faults, s.Unchangeable(old)...).Err()
}

// Unchangeable returns the differences from old that need a new connector. Both have their defaults.
func (s Spec) Unchangeable(old Spec) (faults field.Errors) {
	for _, fixed := range []struct {
		field   string
		changed bool
	}{
		{"name", s.Name != old.Name},
		{"source.url", s.Source.Kind() != old.Source.Kind()},
		{"source.publication", s.Source.Publication != old.Source.Publication},
		{"snapshot.mode", (s.Snapshot.Mode == SnapshotOnly) != (old.Snapshot.Mode == SnapshotOnly)},
		{"source.slot", s.Source.Slot != old.Source.Slot},
		{"format", !reflect.DeepEqual(s.Format.fixedPart(), old.Format.fixedPart())},
		{"transforms", fixedPart(s.Transforms) != fixedPart(old.Transforms)},
		{"topics.prefix", s.Topics.Prefix != old.Topics.Prefix},
		{"topics.delimiter", s.Topics.Delimiter != old.Topics.Delimiter},
	} {
		if fixed.changed {
			faults.Add(
				fixed.field,
				"this change needs a new connector: put the value back, or delete the connector and make it again",
			)
		}
	}
	return faults
}

func namesOneTable(text string, syntax Syntax) bool {
	pattern, err := syntax.ParsePattern(text)
	return err == nil && !pattern.IsWildcard()
}

func isValidHeartbeat(interval tenants.Duration) bool {
	return interval >= tenants.Duration(time.Second) && interval <= tenants.Day
}

func checkPartitions(faults *field.Errors, name string, partitions int) {
	if partitions < 0 || partitions > maxTablePartitions {
		faults.Add(name, "choose a value from 1 to %d", maxTablePartitions)
	}
}

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }
