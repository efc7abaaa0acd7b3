package filter

import (
	"fmt"
	"regexp"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// question is a predicate that the server judges. It has one column, its subject.
type question struct {
	operator operator
	operands []*operand
	subject  *operand
	// collation is the name of the subject's, once it is known.
	collation string
	answers   *answers
}

func (q *question) evaluate(row event.Row, ask Oracle) (truth, error) {
	_, isNull, err := q.subject.value(row)
	switch {
	case err != nil:
		return unknown, err
	case isNull && q.operator == nullSafeEqual:
		return no, nil
	case isNull:
		return unknown, nil
	}
	value := &row[q.subject.index]
	if verdict, isKnown := q.answers.verdicts[q][string(value.Raw)]; isKnown {
		return verdict, nil
	}
	verdict, err := q.ask(value, ask)
	if err != nil {
		return unknown, fmt.Errorf("filter by %s: %w", q.subject.column.Name, err)
	}
	q.answers.keep(q, value.Raw, verdict)
	return verdict, nil
}

var verdicts = map[string]truth{"0": no, "": unknown, "1": yes}

func (q *question) ask(value *event.Value, ask Oracle) (truth, error) {
	literal, err := q.literal(value, ask)
	if err != nil {
		return unknown, err
	}
	answer, err := ask("SELECT " + render(q.operator, q.operands, q.subject, q.subject.applyTo(literal)))
	if err != nil {
		return unknown, err
	}
	verdict, isVerdict := verdicts[answer]
	if !isVerdict {
		return unknown, fmt.Errorf("the server has answered %.20q", answer)
	}
	return verdict, nil
}

var addressTypes = map[column.Type]string{column.UUID: "UUID", column.Inet6: "INET6", column.Inet4: "INET4"}

// literal writes a value so that it has its column's type and collation.
func (q *question) literal(value *event.Value, ask Oracle) (string, error) {
	c := &q.subject.column
	if q.subject.class == addresses {
		return fmt.Sprintf("CAST(_utf8mb4 X'%x' AS %s)", value.Text, addressTypes[c.Type]), nil
	}
	if q.collation == "" {
		var err error
		q.collation, err = collationOf(c, ask)
		if err != nil {
			return "", err
		}
	}
	if !q.subject.isLabels() {
		return fmt.Sprintf("_%s X'%x' COLLATE %s", c.Charset.Name, value.Raw, q.collation), nil
	}
	if value.Form != event.Scalar {
		return "", fmt.Errorf("the column %s", value.Text)
	}
	return fmt.Sprintf("CONVERT(_utf8mb4 X'%x' USING %s) COLLATE %s", value.Text, c.Charset.Name, q.collation), nil
}

// collationQueries find a collation by its id. Only the second finds those that MariaDB has for several character
// sets, and MySQL cannot run it.
var collationQueries = []string{
	"SELECT MAX(COLLATION_NAME) FROM information_schema.COLLATIONS WHERE ID = %d",
	"SELECT MAX(FULL_COLLATION_NAME) FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY WHERE ID = %d",
}

var collationName = regexp.MustCompile(`^\w+$`)

// collationOf returns the name of a column's collation, of which a table map has only the id.
func collationOf(c *column.Column, ask Oracle) (string, error) {
	name := c.Collation()
	for _, query := range collationQueries {
		if name != "" {
			break
		}
		var err error
		name, err = ask(fmt.Sprintf(query, c.CollationID))
		if err != nil {
			return "", fmt.Errorf("find collation: %w", err)
		}
	}
	if !collationName.MatchString(name) {
		return "", fmt.Errorf("the server names the collation %d as %.80q", c.CollationID, name)
	}
	return name, nil
}

// answers holds the server's verdicts for all the questions of one Bound. When it is full, it starts over.
type answers struct {
	verdicts map[*question]map[string]truth
	bytes    int
}

func (a *answers) keep(q *question, value []byte, verdict truth) {
	const mostBytes, entryBytes = 512 << 10, 48
	size := len(value) + entryBytes
	if size > mostBytes/8 {
		return
	}
	if a.verdicts == nil || a.bytes+size > mostBytes {
		*a = answers{verdicts: map[*question]map[string]truth{}}
	}
	if a.verdicts[q] == nil {
		a.verdicts[q] = map[string]truth{}
	}
	a.verdicts[q][string(value)] = verdict
	a.bytes += size
}
