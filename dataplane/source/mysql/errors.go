package mysql

import (
	"errors"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
)

// mariaDBSameID is MariaDB's error for a reader that another has replaced.
const mariaDBSameID = 4052

var errNoGTID = connectors.Gap("The source's binlog has a transaction without a GTID. Keep gtid_mode ON.")

// explainFailure takes an error of the stream's connection, or nil.
func (s *stream) explainFailure(err error) error {
	refusal, isRefusal := errors.AsType[*mydb.ServerError](err)
	switch {
	case isRefusal && refusal.Code == mariaDBSameID:
		return connectors.Retry("Another reader of the source's binlog has the server id %d, and has taken Headgate's "+
			"place. Give this connector another, by ?server_id= in source.url.", s.connector.replica().ServerID)
	case !isRefusal || refusal.Code != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
	// The server has one code for all that it cannot send, so only the text tells this case.
	case strings.Contains(refusal.Message, "anonymous transaction"):
		return errNoGTID
	case !s.hasBegun:
		return s.explainRefusal(refusal)
	case s.history.expected.ID.IsZero() && s.state.Last.ID.IsDomain:
		// A crash leaves MariaDB's file with a torn end, which only a stream that begins in the next file gets past.
		s.state.Last = identified{}
		s.consumer.Checkpoint.SetState(new(s.state))
		if err := s.consumer.Handler.Reached(event.PositionAt(s.position), source.Waiting); err != nil {
			return err
		}
	}
	return mydb.Explain(err)
}

// explainRefusal takes the server's answer that it cannot begin where it was asked to.
func (s *stream) explainRefusal(refusal *mydb.ServerError) error {
	purged, err := mydb.Read(s.delivery.ctx, s.connector.db, mydb.ReadPurged)
	if err != nil {
		return err
	}
	// What was only to be read again has just been purged, and the next stream will do without it.
	if s.position.set.Covers(&purged) && !s.history.replayFrom.Covers(&purged) {
		return mydb.Explain(refusal)
	}
	return connectors.Gap("The source cannot send its binlog from where Headgate stopped. It says: %.500s",
		refusal.Message)
}

// explainContent puts into a tenant's words what was wrong with an event. It returns any other error as it is.
func explainContent(err error) error {
	switch {
	case errors.Is(err, gtid.ErrTooLarge):
		return connectors.Block("The source's set of GTIDs has too many origins or holes. Close the holes, by " +
			"committing an empty transaction under each missing GTID.").Because(err)
	case errors.Is(err, binlog.ErrChecksum), errors.Is(err, binlog.ErrMalformed), errors.Is(err, rows.ErrMalformed),
		errors.Is(err, binlog.ErrTooLarge):
		return connectors.Retry("The source has sent a damaged binlog event. Headgate asks for it again.").Because(err)
	default:
		return err
	}
}
