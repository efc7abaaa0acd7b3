package preflight

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/headgate-cdc/headgate/connectors"
)

// provider is a service that runs PostgreSQL and keeps some of its settings to itself.
type provider struct {
	name string
	// It is known by the end of a host's name, and once connected, by a role.
	hosts []string
	role  string
	// logical and certificate say how to turn on logical replication and to trust the server. grant takes a role, and set a setting and its value.
	logical, certificate, grant, set string
	// pooled finds the names of its poolers, and direct says what to use in their place.
	pooled *regexp.Regexp
	direct string
}

const alterRole = "ALTER ROLE %s REPLICATION;"

var providers = []provider{
	{
		name: "Amazon RDS", hosts: []string{".rds.amazonaws.com"}, role: "rds_replication", grant: "GRANT rds_replication TO %s;",
		logical:     "Set rds.logical_replication to 1 in the parameter group (for Aurora, the cluster's), then reboot the instance.",
		certificate: "Put Amazon's certificate bundle for RDS, global-bundle.pem, in source.tls.ca.",
		set:         "Set %s to %v in the parameter group, and reboot the instance if it asks for that.",
		pooled:      regexp.MustCompile(`\.proxy-[a-z0-9]+\.`), direct: "Use the endpoint of the instance, or the cluster's writer, and not that of RDS Proxy.",
	},
	{
		name: "Cloud SQL", hosts: []string{".sql.goog"}, role: "cloudsqlsuperuser", grant: alterRole,
		logical:     "Set the database flag cloudsql.logical_decoding to on, which restarts the instance.",
		certificate: "Put the instance's server-ca.pem in source.tls.ca, and add ?sslmode=verify-ca to source.url, since its certificate names no IP address.",
		set:         "Set the database flag %s to %v.",
	},
	{
		name: "Supabase", hosts: []string{".supabase.co", ".supabase.com"}, role: "supabase_admin", grant: alterRole + " -- or connect as postgres, which may replicate",
		logical:     "Ask Supabase's support to set wal_level back to logical.",
		certificate: "Download the certificate under SSL Configuration in the project's database settings, and put it in source.tls.ca.",
		set:         "Run: supabase postgres-config update --config %s=%v",
		pooled:      regexp.MustCompile(`\.pooler\.supabase\.com:|:6543$`),
		direct:      "Use the direct connection, db.<project>.supabase.co on port 5432. It has only an IPv6 address unless the project has the IPv4 add-on.",
	},
	{
		name: "Neon", hosts: []string{".neon.tech"}, role: "neon_superuser", grant: "Use a role that was made in Neon's console or API, and not by SQL, in place of %s.",
		logical: "Enable Logical Replication in the project's settings, which restarts its computes.",
		set:     "Ask Neon's support to set %s to %v.",
		pooled:  regexp.MustCompile(`-pooler\.`), direct: `Take "-pooler" out of the host's name.`,
	},
	{
		name: "Azure", hosts: []string{".postgres.database.azure.com"}, role: "azure_pg_admin", grant: alterRole,
		logical: "Set the server parameter wal_level to logical, then restart the server.",
		set:     "Set the server parameter %s to %v, and restart the server if it asks for that.",
		pooled:  regexp.MustCompile(`:6432$`), direct: "Use port 5432.",
	},
}

var selfHosted = provider{grant: alterRole, logical: "ALTER SYSTEM SET wal_level = logical; -- then restart the server", set: "ALTER SYSTEM SET %s = %v; -- then restart the server"}

func findProvider(is func(provider) bool) provider {
	if i := slices.IndexFunc(providers, is); i >= 0 {
		return providers[i]
	}
	return selfHosted
}

func providerAt(address connectors.Address) provider {
	return findProvider(func(p provider) bool {
		return slices.ContainsFunc(p.hosts, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(address.First().Host), suffix) })
	})
}

func providerRoles() (roles []string) {
	for _, p := range providers {
		roles = append(roles, p.role)
	}
	return roles
}

// refusePooler fails an address that is known to be a pooler's, which cannot carry a replication connection.
func (p provider) refusePooler(address connectors.Address, checks *connectors.Checks) bool {
	pooled := p.pooled != nil && p.pooled.MatchString(fmt.Sprintf("%s:%d", strings.ToLower(address.First().Host), address.First().Port))
	if pooled {
		checks.Fail("connection", p.direct, "This address is that of %s's connection pooler, which cannot carry a replication connection.", p.name)
	}
	return pooled
}

// advise gives the fix of a failed connection in the provider's own terms, where it has any.
func (p provider) advise(d pgdb.Diagnosis, address connectors.Address, err error) pgdb.Diagnosis {
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && len(refusal.UnverifiedCertificates) > 0 {
		if issuer := refusal.UnverifiedCertificates[0].Issuer.CommonName; p.name == "" {
			p = findProvider(func(p provider) bool { return strings.Contains(issuer, p.name) })
		}
		d.Fix = cmp.Or(p.certificate, d.Fix)
	}
	if usualForPoolers := address.First().Port == 6432 || address.First().Port == 6543; usualForPoolers && d.Check == "connection" {
		d.Fix = fmt.Sprintf("Port %d is usually a pooler's, such as PgBouncer. Use the database's own, most often 5432. %s", address.First().Port, d.Fix)
	}
	return d
}
