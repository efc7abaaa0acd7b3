package preflight

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
)

// provider is a managed service for PostgreSQL, on which settings and rights are changed in a way of its own.
type provider struct {
	name string
	// hostSuffixes identify it before connecting. role is one that only its servers have, and identifies it after.
	hostSuffixes []string
	role         string
	// logical says how to turn on logical replication.
	logical string
	// grant is a format that takes a role and lets it replicate. set is one that takes a setting and its value.
	grant, set string
	// pooled matches the host:port of its connection poolers, and direct says what to use in their place.
	pooled *regexp.Regexp
	direct string
}

const alterRole = "ALTER ROLE %s REPLICATION;"

var providers = []provider{
	{
		name:         inspection.AmazonRDS,
		hostSuffixes: []string{".rds.amazonaws.com"},
		role:         "rds_replication",
		logical: "Set rds.logical_replication to 1 in the parameter group (for Aurora, the cluster's), " +
			"then reboot the instance.",
		grant:  "GRANT rds_replication TO %s;",
		set:    "Set %s to %v in the parameter group, and reboot the instance if it asks for that.",
		pooled: regexp.MustCompile(`\.proxy-[a-z0-9]+\.`),
		direct: "Use the endpoint of the instance, or the cluster's writer, and not that of RDS Proxy.",
	},
	{
		name:         inspection.CloudSQL,
		hostSuffixes: []string{".sql.goog"},
		role:         "cloudsqlsuperuser",
		logical:      "Set the database flag cloudsql.logical_decoding to on, which restarts the instance.",
		grant:        alterRole,
		set:          "Set the database flag %s to %v.",
	},
	{
		name:         inspection.Supabase,
		hostSuffixes: []string{".supabase.co", ".supabase.com"},
		role:         "supabase_admin",
		logical:      "Ask Supabase's support to set wal_level back to logical.",
		grant:        alterRole + " -- or connect as postgres, which may replicate",
		set:          "Run: supabase postgres-config update --config %s=%v",
		pooled:       regexp.MustCompile(`\.pooler\.supabase\.com:|:6543$`),
		direct: "Use the direct connection, db.<project>.supabase.co on port 5432. " +
			"It has only an IPv6 address unless the project has the IPv4 add-on.",
	},
	{
		name:         "Neon",
		hostSuffixes: []string{".neon.tech"},
		role:         "neon_superuser",
		logical:      "Enable Logical Replication in the project's settings, which restarts its computes.",
		grant:        "Use a role that was made in Neon's console or API, and not by SQL, in place of %s.",
		set:          "Ask Neon's support to set %s to %v.",
		pooled:       regexp.MustCompile(`-pooler\.`),
		direct:       `Take "-pooler" out of the host's name.`,
	},
	{
		name:         "Azure",
		hostSuffixes: []string{".postgres.database.azure.com"},
		role:         "azure_pg_admin",
		logical:      "Set the server parameter wal_level to logical, then restart the server.",
		grant:        alterRole,
		set:          "Set the server parameter %s to %v, and restart the server if it asks for that.",
		pooled:       regexp.MustCompile(`:6432$`),
		direct:       "Use port 5432.",
	},
}

// selfHosted stands for any other server. It has no name.
var selfHosted = provider{
	logical: "ALTER SYSTEM SET wal_level = logical; -- then restart the server",
	grant:   alterRole,
	set:     "ALTER SYSTEM SET %s = %v; -- then restart the server",
}

func findProvider(is func(provider) bool) provider {
	if i := slices.IndexFunc(providers, is); i >= 0 {
		return providers[i]
	}
	return selfHosted
}

func providerAt(address connectors.Address) provider {
	return findProvider(func(p provider) bool { return inspection.IsHostUnder(address.First().Host, p.hostSuffixes) })
}

func providerRoles() (roles []string) {
	for _, p := range providers {
		roles = append(roles, p.role)
	}
	return roles
}

// refusePooler fails an address that is known to be a pooler's, which cannot carry a replication connection.
// It reports whether it did.
func (p provider) refusePooler(address connectors.Address, checks *connectors.Checks) bool {
	endpoint := fmt.Sprintf("%s:%d", strings.ToLower(address.First().Host), address.First().Port)
	if p.pooled == nil || !p.pooled.MatchString(endpoint) {
		return false
	}
	checks.Fail("connection", p.direct,
		"This address is that of %s's connection pooler, which cannot carry a replication connection.", p.name)
	return true
}

// advise gives the fix of a failed connection in the provider's own terms, where it has any.
func (p provider) advise(d connection.Diagnosis, address connectors.Address, err error) connection.Diagnosis {
	d.Fix = cmp.Or(inspection.CertificateFix(p.name, err), d.Fix)
	port := address.First().Port
	usualForPoolers := port == 6432 || port == 6543
	if usualForPoolers && d.Check == "connection" {
		const hint = "Port %d is usually a pooler's, such as PgBouncer. Use the database's own, most often 5432. %s"
		d.Fix = fmt.Sprintf(hint, port, d.Fix)
	}
	return d
}
