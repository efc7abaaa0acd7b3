package connectors

import (
	"fmt"
	"slices"
	"time"
)

var postgresURLs = urlRules{ //nolint:gosec // The example is a form to show, and has no real password.
	example:       "postgres://user:password@host:5432/database",
	port:          "5432",
	needsDatabase: true,
	defaults: Address{
		Kind:            PostgreSQL,
		ChannelBinding:  "prefer",
		ApplicationName: "headgate",
		ConnectTimeout:  10 * time.Second,
	},
	set: (*Address).setForPostgreSQL,
}

func (a *Address) setForPostgreSQL(name, value string) error {
	switch name {
	case "user":
		a.User = value
	case "password":
		a.Password = value
	case "application_name":
		a.ApplicationName = value
	case "options":
		a.Options = value
	case "sslmode":
		return a.setSSLMode(name, value)
	case "channel_binding":
		a.ChannelBinding = value
		return oneOf(name, value, "disable", "prefer", "require")
	case "target_session_attrs":
		a.Standby = slices.Contains([]string{"standby", "prefer-standby", "read-only"}, value)
		return oneOf(name, value, "primary", "read-write", "any", "standby", "prefer-standby", "read-only")
	case "connect_timeout":
		return a.setConnectTimeout(value)
	case "sslrootcert", "sslcert", "sslkey", "sslcrl", "passfile", "service", "servicefile":
		return errNamesFile(name)
	default:
		return fmt.Errorf(
			"remove the parameter %.40q; the ones allowed are sslmode, channel_binding, application_name, "+
				"connect_timeout, target_session_attrs, options, user and password",
			name,
		)
	}
	return nil
}
