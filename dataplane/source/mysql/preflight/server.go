package preflight

import (
	"context"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// checkVersion reports whether the server is new enough.
func (p *preflight) checkVersion() bool {
	server := p.conn.Server
	isSupported := server.IsAtLeast(8, 0)
	if server.IsMariaDB {
		isSupported = server.IsAtLeast(10, 11)
	}
	if !isSupported {
		p.Fail("version", "Upgrade the server.", "Headgate needs MySQL 8.0 or MariaDB 10.11, or later. This is %s.", server)
	}
	p.Pass("version", "%s is supported.", server)
	return isSupported
}

func (p *preflight) checkServer(ctx context.Context) error {
	names := []string{"version", "basedir", "log_replica_updates", "log_slave_updates", "gtid_slave_pos", "wsrep_on"}
	for _, wanted := range mydb.LogRequirements {
		names = append(names, wanted.Name)
	}
	settings, err := mydb.ReadSettings(ctx, p.conn, names...)
	if err != nil {
		return err
	}
	if p.provider.name == "" {
		p.provider = providerWith(settings)
	}
	p.checkLogSettings(settings)
	if err := p.checkReplica(ctx, settings); err != nil {
		return err
	}
	if err := p.checkReplicationRights(ctx); err != nil {
		return err
	}
	p.logsCascades, err = mydb.LogsCascades(ctx, p.conn)
	if err != nil {
		return err
	}
	return p.checkRetention(ctx)
}

func (p *preflight) checkLogSettings(settings mydb.Settings) {
	for _, wanted := range mydb.LogRequirements {
		now, exists := settings[wanted.Name]
		switch {
		case !exists: // MariaDB has no gtid_mode, because its GTIDs are always on.
		case now == wanted.Value:
			p.Pass(wanted.Name, "%s is %s.", wanted.Name, now)
		default:
			p.Fail(wanted.Name, p.provider.requirementFix(p.conn.Server, wanted, now),
				"%s is %.40s, and must be %s.", wanted.Name, now, wanted.Value)
		}
	}
}

// checkReplica fails a server that applies another's changes without writing them to its own binlog.
func (p *preflight) checkReplica(ctx context.Context, settings mydb.Settings) error {
	const check = "log_replica_updates"
	isReplica, err := p.isReplica(ctx, settings)
	if err != nil || !isReplica {
		return err
	}
	variable := check
	if settings[variable] == "" { // MariaDB and early releases of MySQL 8.0 have only the older name.
		variable = "log_slave_updates"
	}
	if settings[variable] != "ON" {
		p.Fail(check, p.provider.restartFix(variable, "ON"),
			"The server is a replica and %s is OFF, so its binlog lacks the changes that it replicates.", variable)
	}
	p.Pass(check, "The server is a replica, and logs the changes that it replicates.")
	return nil
}

func (p *preflight) isReplica(ctx context.Context, settings mydb.Settings) (bool, error) {
	server := p.conn.Server
	if settings["wsrep_on"] == "ON" { // A node of a Galera cluster applies the other nodes' changes as a replica does.
		return true, nil
	}
	if server.IsMariaDB {
		// Its replica status needs a further right. A promoted replica keeps its position, but is no longer read-only.
		running, err := p.conn.QueryRow(ctx, "SHOW GLOBAL STATUS LIKE 'Slaves_running'")
		if err != nil {
			return false, fmt.Errorf("count running replicas: %w", err)
		}
		return running.Int(1) > 0 || server.IsReadOnly && settings["gtid_slave_pos"] != "", nil
	}
	query := "SHOW SLAVE STATUS"
	if server.IsAtLeast(8, 1) {
		query = "SHOW REPLICA STATUS"
	}
	status, err := p.conn.QueryRow(ctx, query)
	if mydb.IsDenied(err) { // The check of the rights tells of this.
		return server.IsReadOnly, nil
	}
	if err != nil {
		return false, fmt.Errorf("read replica status: %w", err)
	}
	return status != nil, nil
}

func (p *preflight) checkRetention(ctx context.Context) error {
	const (
		check       = "binlog_retention"
		consequence = "A connector that is paused or behind for longer loses changes, and its tables must be read again."
	)
	retention, err := mydb.ReadRetention(ctx, p.conn)
	if err != nil {
		return err
	}
	fix := p.provider.retentionFix(p.conn.Server)
	switch {
	case retention == 0 && p.provider.name != "":
		p.Warn(check, fix, "No retention of the binlog is set, or the user cannot see it. "+
			"Without one, %s may purge the binlog within minutes. %s", p.provider.name, consequence)
	case retention == 0:
		p.Pass(check, "The server keeps its binlog until someone purges it.")
	case retention < 24*time.Hour:
		p.Warn(check, fix, "The server keeps its binlog for only %.0f minutes. %s", retention.Minutes(), consequence)
	default:
		p.Pass(check, "The server keeps its binlog for %.0f hours.", retention.Hours())
	}
	return nil
}
