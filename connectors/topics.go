package connectors

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const maxTopicLength = 249

var illegalInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// CollisionKey returns what two topic names share if Kafka refuses to have both: it does not tell "." from "_".
func CollisionKey(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

func legalTopic(name, delimiter string) string {
	name = illegalInTopic.ReplaceAllString(name, "_")
	if delimiter == "_" {
		return CollisionKey(name)
	}
	return name
}

// CheckTopic refuses a name that Kafka would refuse.
func CheckTopic(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > maxTopicLength || illegalInTopic.MatchString(name) {
		return fmt.Errorf(`use 1 to %d letters, digits, ".", "_" and "-"`, maxTopicLength)
	}
	return nil
}

// NameTopics returns a distinct legal topic for each table: prefix, then schema and table joined by
// delimiter, with "_" for each character that Kafka refuses, as in Debezium. Where that collides
// with another table's, or taken says that it is another's already, a hash of the table's name is
// added. Tables whose names need no change choose first.
func NameTopics(prefix, delimiter string, tables []TableName, taken func(topic string, table TableName) bool) []string {
	topics := make([]string, len(tables))
	used := map[string]bool{}
	for _, wantUnchanged := range []bool{true, false} {
		for i, table := range tables {
			unchanged := !illegalInTopic.MatchString(table.Schema + table.Name)
			if unchanged != wantUnchanged {
				continue
			}
			plain := legalTopic(prefix+table.Schema+delimiter+table.Name, delimiter)
			topic := plain
			for try := 0; len(topic) > maxTopicLength || used[CollisionKey(topic)] || taken(topic, table); try++ {
				hash := sha256.Sum256(fmt.Appendf(nil, "%s %d", table.SQL(), try))
				topic = fmt.Sprintf("%.*s-%x", maxTopicLength-9, plain, hash[:4])
			}
			topics[i] = topic
			used[CollisionKey(topic)] = true
		}
	}
	return topics
}
