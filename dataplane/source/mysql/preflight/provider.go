package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// provider is a managed service for MySQL, on which settings are changed in a way of its own.
// The zero provider stands for any other server.
type provider struct {
	name string
	// hostSuffixes identify it before connecting. After that, so does a mark in the value of a variable.
	hostSuffixes   []string
	variable, mark string
	// set is a format that takes a variable and its value.
	set string
	// logBin, gtids and retention say how to turn on the binlog and GTIDs, and how to keep the binlog for a week.
	logBin, gtids, retention string
}

var providers = []provider{
	{
		name:         inspection.AmazonRDS,
		hostSuffixes: []string{".rds.amazonaws.com"},
		variable:     "basedir",
		mark:         "/rdsdbbin/",
		set: "Set %s to %s in the parameter group (for Aurora, the cluster's), " +
			"and reboot the instance if it asks for that.",
		logBin: "Turn on automated backups, with a retention of at least one day. For Aurora, set binlog_format to ROW " +
			"in the cluster's parameter group, reboot the writer, and connect to the writer's endpoint.",
		gtids: "Set gtid-mode and enforce_gtid_consistency to ON in the parameter group (for Aurora, the cluster's), " +
			"then reboot the instance.",
		retention: "CALL mysql.rds_set_configuration('binlog retention hours', 168); " +
			"-- Headgate can read this setting only with SELECT on mysql.rds_configuration",
	},
	{
		name:         inspection.CloudSQL,
		hostSuffixes: []string{".sql.goog"},
		variable:     "version",
		mark:         "-google",
		set:          "Set the database flag %s to %s.",
		logBin:       "Turn on point-in-time recovery, or on a read replica binary logging. That restarts the instance.",
		gtids:        "Turn on point-in-time recovery, which also turns on GTIDs.",
		retention: "Keep 7 days of logs for point-in-time recovery, " +
			"and set the database flag binlog_expire_logs_seconds to " + weekInSeconds + ".",
	},
	{
		name:         "Azure",
		hostSuffixes: []string{".mysql.database.azure.com"},
		variable:     "version",
		mark:         "-azure",
		set:          "Set the server parameter %s to %s, and restart the server if it asks for that.",
		logBin:       "Connect to the primary server, on which the binlog is always on.",
		gtids: "Set the server parameter enforce_gtid_consistency to ON. " +
			"Then set gtid_mode to OFF_PERMISSIVE, ON_PERMISSIVE and ON, saving after each.",
		retention: "Set the server parameter binlog_expire_logs_seconds to " + weekInSeconds + ".",
	},
}

const weekInSeconds = "604800"

func findProvider(is func(provider) bool) provider {
	if i := slices.IndexFunc(providers, is); i >= 0 {
		return providers[i]
	}
	return provider{}
}

func providerAt(host string) provider {
	return findProvider(func(p provider) bool { return inspection.IsHostUnder(host, p.hostSuffixes) })
}

func providerWith(settings mydb.Settings) provider {
	return findProvider(func(p provider) bool { return strings.Contains(settings[p.variable], p.mark) })
}

// requirementFix says how to meet one of mydb.LogRequirements on a server where the variable has the value now.
func (p provider) requirementFix(server mydb.Server, wanted mydb.Requirement, now string) string {
	isManaged := p.name != ""
	switch {
	case wanted.Name == "log_bin" && isManaged:
		return p.logBin
	case wanted.Name == "log_bin":
		return "Put log_bin = binlog under [mysqld] in the server's option file, remove any skip-log-bin or " +
			"disable-log-bin, and restart the server."
	case wanted.Name == "gtid_mode" && isManaged:
		return p.gtids
	case wanted.Name == "gtid_mode":
		return turnOnGTIDs(now)
	case isManaged:
		return fmt.Sprintf(p.set, wanted.Name, wanted.Value)
	case wanted.Name == "binlog_row_metadata":
		return setVariable(server, wanted.Name, "'"+wanted.Value+"'")
	default:
		return setVariable(server, wanted.Name, "'"+wanted.Value+"'") +
			" -- then reconnect the application, since open sessions keep the old value"
	}
}

// restartFix says how to change a variable that a running server cannot change.
func (p provider) restartFix(name, value string) string {
	if p.name != "" {
		return fmt.Sprintf(p.set, name, value)
	}
	return fmt.Sprintf("Put %s = %s under [mysqld] in the server's option file, and restart the server.", name, value)
}

func (p provider) retentionFix(server mydb.Server) string {
	if p.name != "" {
		return p.retention
	}
	return setVariable(server, "binlog_expire_logs_seconds", weekInSeconds)
}

// setVariable returns the statement that changes a variable for good. MariaDB has none that outlasts a restart.
func setVariable(server mydb.Server, name, value string) string {
	if server.IsMariaDB {
		return fmt.Sprintf("SET GLOBAL %s = %s; -- and put it in the server's option file", name, value)
	}
	return fmt.Sprintf("SET PERSIST %s = %s;", name, value)
}

// turnOnGTIDs returns the statements that lead from a gtid_mode to ON. The server allows only one step at a time.
func turnOnGTIDs(now string) string {
	modes := []string{"OFF", "OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"}
	statements := []string{"SET PERSIST enforce_gtid_consistency = ON;"}
	for _, mode := range modes[slices.Index(modes, now)+1:] {
		statements = append(statements, "SET PERSIST gtid_mode = "+mode+";")
	}
	return strings.Join(statements, " ") +
		" -- if there are replicas, run each statement on every server before the next, and let them catch up"
}
