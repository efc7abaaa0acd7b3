package connectors

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

var mysqlURLs = urlRules{ //nolint:gosec // The example is a form to show, and has no real password.
	example:  "mysql://user:password@host:3306/database",
	port:     "3306",
	defaults: Address{Kind: MySQL, ConnectTimeout: 10 * time.Second},
	set:      (*Address).setForMySQL,
}

// mysqlSSLModes has the values of the ssl-mode of MySQL's own clients.
var mysqlSSLModes = map[string]SSLMode{
	"DISABLED":        SSLDisable,
	"PREFERRED":       SSLPrefer,
	"REQUIRED":        SSLRequire,
	"VERIFY_CA":       SSLVerifyCA,
	"VERIFY_IDENTITY": SSLVerifyFull,
}

func (a *Address) setForMySQL(name, value string) error {
	switch name {
	case "user":
		a.User = value
	case "password":
		a.Password = value
	case "connect_timeout":
		return a.setConnectTimeout(value)
	case "sslmode", "ssl-mode", "sslMode":
		if a.SSLMode != "" {
			return errors.New("give just one of sslmode and ssl-mode")
		}
		if mode, known := mysqlSSLModes[strings.ToUpper(value)]; known {
			value = string(mode)
		}
		return a.setSSLMode(name, value)
	case "server_id":
		id, err := strconv.ParseUint(value, 10, 32)
		if err != nil || id == 0 {
			return errors.New("set server_id to a number from 1 to 4294967295 that no server or replica has")
		}
		a.ServerID = uint32(id)
	case "ssl-ca", "ssl-capath", "ssl-cert", "ssl-key", "ssl-crl", "sslrootcert", "sslcert", "sslkey", "socket":
		return errNamesFile(name)
	default:
		return fmt.Errorf(
			"remove the parameter %.40q; the ones allowed are sslmode, ssl-mode, connect_timeout, server_id, "+
				"user and password",
			name,
		)
	}
	return nil
}
