// Package replication reads a PostgreSQL database as events: its stream of changes, and snapshots of its tables.
// Both decode the server's text with the same code, so a row is the same whichever way it was read.
package replication

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

const moneyOID = 790

// valueType says how to read a type's text. A domain has its base type's.
type valueType struct {
	kind event.Kind
	// convert rewrites the server's text in the kind's form. It is nil if the two are the same.
	convert func(dst, text []byte) ([]byte, error)
	// element is set for an array, whose elements are separated by delimiter.
	element   *valueType
	delimiter byte

	subtype event.Subtype
	labels  []string
	// isDomain says that the type's own modifier applies, and not the column's.
	isDomain bool
	modifier int32
}

var (
	textType = &valueType{kind: event.Text}

	builtinTypes = map[uint32]*valueType{
		pgtype.TextOID:        textType,
		pgtype.VarcharOID:     textType,
		pgtype.UUIDOID:        {subtype: event.UUID},
		pgtype.BoolOID:        {kind: event.Bool, convert: appendBool},
		pgtype.Int2OID:        {kind: event.Integer, subtype: event.Int16},
		pgtype.Int4OID:        {kind: event.Integer, subtype: event.Int32},
		pgtype.Int8OID:        {kind: event.Integer},
		pgtype.OIDOID:         {kind: event.Integer},
		pgtype.Float4OID:      {kind: event.Float, subtype: event.Float32},
		pgtype.Float8OID:      {kind: event.Float},
		pgtype.NumericOID:     {kind: event.Decimal},
		pgtype.DateOID:        {kind: event.Date, convert: appendISOTime},
		pgtype.TimeOID:        {kind: event.Time},
		pgtype.TimestampOID:   {kind: event.Timestamp, convert: appendISOTime},
		pgtype.TimestamptzOID: {kind: event.TimestampTZ, convert: appendISOTime},
		pgtype.IntervalOID:    {kind: event.Interval},
		pgtype.JSONOID:        {kind: event.JSON},
		pgtype.JSONBOID:       {kind: event.JSON},
		pgtype.ByteaOID:       {kind: event.Bytes, convert: appendBytea},
	}
)

// maxNesting bounds arrays and chains of domains, which a broken server could make endless.
const maxNesting = 32

// typeCatalog looks up each type once, until refresh is called.
type typeCatalog struct {
	catalog pgdb.Querier
	db      *pgdb.DB
	known   map[uint32]*valueType
	names   map[typeUse]string
}

type typeUse struct {
	oid      uint32
	modifier int32
}

var trailingModifier = regexp.MustCompile(`\([^"]*$`)

// typeID is event.Column's TypeID: the OID of one of the user's types, and its modifier, as in "16400(3)".
func typeID(oid uint32, name string) string {
	const firstUserOID = 16384
	if oid < firstUserOID {
		return ""
	}
	return fmt.Sprintf("%d%s", oid, trailingModifier.FindString(name))
}

// newTypeCatalog reads types through catalog, which may be a snapshot of db.
func newTypeCatalog(db *pgdb.DB, catalog pgdb.Querier) *typeCatalog {
	return &typeCatalog{catalog: catalog, db: db, known: map[uint32]*valueType{}, names: map[typeUse]string{}}
}

// refresh takes a table's columns as the catalog has them now, since their types may have been renamed.
// It also forgets every enum, which may have been given other labels.
func (c *typeCatalog) refresh(attributes []pgdb.Attribute) {
	for _, a := range attributes {
		c.names[typeUse{a.TypeOID, a.Modifier}] = a.Type
	}
	maps.DeleteFunc(c.known, func(_ uint32, t *valueType) bool {
		return t == nil || t.detail(-1).Subtype == event.Enum
	})
}

// name returns a type as SQL spells it.
func (c *typeCatalog) name(ctx context.Context, use typeUse) (name string, err error) {
	name = c.names[use]
	if name == "" {
		err = c.catalog.QueryRow(ctx, `SELECT format_type($1, $2)`, use.oid, use.modifier).Scan(&name)
		c.names[use] = name
	}
	return name, pgdb.Explain(err)
}

func (c *typeCatalog) resolve(ctx context.Context, oid uint32, depth int) (*valueType, error) {
	if t := builtinTypes[oid]; t != nil {
		return t, nil
	}
	if t := c.known[oid]; t != nil {
		return t, nil
	}
	if depth > maxNesting {
		return nil, errMalformed
	}
	t, err := c.lookUp(ctx, oid, depth)
	c.known[oid] = t
	return t, pgdb.Explain(err)
}

func (c *typeCatalog) lookUp(ctx context.Context, oid uint32, depth int) (*valueType, error) {
	if oid == moneyOID {
		return c.lookUpMoney(ctx)
	}

	var base, elementOID uint32
	var delimiter byte
	var modifier int32
	var name string
	var labels []string
	err := c.catalog.QueryRow(ctx, `
		SELECT t.typbasetype, coalesce(e.oid, 0), coalesce(e.typdelim, ','), t.typtypmod,
			CASE WHEN t.typtype = 'b' OR t.oid < 16384 THEN t.typname ELSE '' END,
			CASE t.typtype WHEN 'e' THEN
				ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
			END
		FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem AND t.typoutput = 'array_out'::regproc
		WHERE t.oid = $1`, oid).Scan(&base, &elementOID, &delimiter, &modifier, &name, &labels)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		// The type has been dropped since the change was made. Its values can still be sent as text.
		return textType, nil
	case err != nil:
		return nil, err
	case base != 0:
		baseType, err := c.resolve(ctx, base, depth+1)
		if err != nil {
			return nil, err
		}
		return domainOver(baseType, modifier), nil
	case elementOID != 0:
		element, err := c.resolve(ctx, elementOID, depth+1)
		if err != nil {
			return nil, err
		}
		return &valueType{kind: element.kind, element: element, delimiter: delimiter}, nil
	case labels != nil:
		return &valueType{subtype: event.Enum, labels: labels}, nil
	}
	if subtype, known := subtypes[name]; known {
		return &valueType{subtype: subtype}, nil
	}
	return &valueType{subtype: event.Other}, nil
}

// lookUpMoney asks the server for the scale of money, which depends on its locale.
func (c *typeCatalog) lookUpMoney(ctx context.Context) (*valueType, error) {
	var scale uint8
	err := c.catalog.QueryRow(ctx, `SELECT scale(0::money::numeric)`).Scan(&scale)
	if err != nil {
		return nil, err
	}
	return &valueType{
		kind:     event.Decimal,
		convert:  moneyConverter(int(scale)),
		subtype:  event.Money,
		modifier: int32(scale),
	}, nil
}

// domainOver returns the type of a domain. In a chain of domains, only the innermost can have a modifier.
func domainOver(base *valueType, modifier int32) *valueType {
	if base.isDomain {
		return base
	}
	domain := *base
	domain.isDomain = true
	if base.subtype != event.Money {
		domain.modifier = modifier
	}
	return &domain
}
