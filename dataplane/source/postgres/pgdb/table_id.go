package pgdb

import (
	"strconv"

	"github.com/headgate-cdc/headgate/connectors"
)

// TableID returns a table's id, which is its OID in decimal, or "" for the OID 0.
func TableID(oid uint32) connectors.TableID {
	if oid == 0 {
		return ""
	}
	return connectors.TableID(strconv.FormatUint(uint64(oid), 10))
}

// OID reverses TableID.
func OID(table connectors.TableID) uint32 {
	oid, _ := strconv.ParseUint(string(table), 10, 32)
	return uint32(oid)
}
