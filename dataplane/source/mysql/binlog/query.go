package binlog

import "github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"

// Statement is an event that holds SQL. It borrows the event's body.
type Statement struct {
	// Thread is the number of the session that ran it.
	Thread   uint32
	Database []byte
	Mode     statement.Mode
	// SQL is still compressed if the event is a CompressedQuery.
	SQL []byte
}

// ParseStatement reads an event of the type Query, CompressedQuery or ExecuteLoadQuery.
func ParseStatement(kind Type, body []byte) (Statement, error) {
	const databaseLengthAt, settingsLengthAt = 8, 11
	settingsAt := 13
	if kind == ExecuteLoadQuery {
		settingsAt = 26
	}
	if len(body) < settingsAt {
		return Statement{}, ErrMalformed
	}
	databaseAt := settingsAt + int(order.Uint16(body[settingsLengthAt:]))
	databaseEnd := databaseAt + int(body[databaseLengthAt])
	if len(body) <= databaseEnd {
		return Statement{}, ErrMalformed
	}
	return Statement{
		Thread:   order.Uint32(body),
		Database: body[databaseAt:databaseEnd],
		Mode:     modeIn(body[settingsAt:databaseAt]),
		SQL:      body[databaseEnd+1:],
	}, nil
}

// modeIn finds sql_mode among a session's settings. It comes first, or after four bytes of flags.
func modeIn(settings []byte) statement.Mode {
	const flagsCode, modeCode = 0, 1
	const ansiQuotes, noBackslashEscapes = 1 << 2, 1 << 20
	if len(settings) > 4 && settings[0] == flagsCode {
		settings = settings[5:]
	}
	if len(settings) <= 8 || settings[0] != modeCode {
		return statement.Mode{}
	}
	mode := order.Uint64(settings[1:])
	return statement.Mode{ANSIQuotes: mode&ansiQuotes != 0, NoBackslashEscapes: mode&noBackslashEscapes != 0}
}
