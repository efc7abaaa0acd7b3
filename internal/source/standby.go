package source

import (
	"context"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

const (
	synchronousProblem = "synchronous_standby_names matches Headgate's connection, so the application's commits would wait for Kafka."
	synchronousFix     = "ALTER SYSTEM SET synchronous_standby_names = '<your standbys, by name>'; SELECT pg_reload_conf();"
)

// RefuseSynchronous returns a halt if the server would take our stream for a synchronous standby.
func (d *Database) RefuseSynchronous(ctx context.Context) error {
	matches, err := d.isSynchronous(ctx)
	if matches {
		return connectors.Block("%s Fix: %s", synchronousProblem, synchronousFix)
	}
	return Explain(err)
}

func (d *Database) isSynchronous(ctx context.Context) (bool, error) {
	var setting, application string
	err := d.pool.QueryRow(ctx, `SELECT current_setting('synchronous_standby_names'), current_setting('application_name')`).Scan(&setting, &application)
	return namesStandby(setting, application), err
}

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// namesStandby follows the server: names compare without case, and * matches any, even in quotes.
func namesStandby(setting, application string) bool {
	for _, name := range standbyName.FindAllString(setting, -1) {
		if name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		if name == "*" || strings.EqualFold(name, application) {
			return true
		}
	}
	return false
}
