package column

import (
	"errors"
	"fmt"
)

// These errors are worded for a tenant, to follow a column's name.

var errNamedAsRowHash = errors.New("cannot be told from MariaDB's hidden column of that name; rename it")

// UnsupportedType refuses a column for its type.
func UnsupportedType(name string) error {
	return fmt.Errorf("has the type %.100s, which is not supported", name)
}

// UnsupportedCharset refuses a column for its character set.
func UnsupportedCharset(name string) error {
	return fmt.Errorf("has the character set %.100s, which is not supported; convert it to utf8mb4", name)
}

// OldTimeFormat refuses a time of which the binlog does not tell the length.
func OldTimeFormat(typeName string) error {
	return fmt.Errorf("is a %s in the format from before MySQL 5.6, which is not supported; "+
		"rebuild the table with ALTER TABLE ... FORCE (on MariaDB, with mysql56_temporal_format=ON)", typeName)
}
