package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

const (
	takeoverCheck = "takeover"
	startOver     = "Remove source.offset, to begin with a snapshot."
	wrongOffset   = "Give the offset of the connector that read this server. " + startOver
)

// checkTakeover fails an offset from which the binlog does not lead on without a gap.
func (p *preflight) checkTakeover(ctx context.Context) (err error) {
	offset := p.Spec.Source.Offset
	cannotSeeLog := p.log.End == mydb.Coordinate{} // Another check has said why.
	if !p.Options.TakesOver || offset == nil || cannotSeeLog {
		return nil
	}
	if strings.TrimSpace(offset.GTIDs) != "" {
		err = p.checkOffsetGTIDs(ctx, offset.GTIDs)
	} else {
		err = p.checkOffsetFile(ctx, *offset)
	}
	if err != nil {
		return err
	}
	p.Pass(takeoverCheck, "The binlog has all that follows source.offset.")
	return nil
}

func (p *preflight) checkOffsetGTIDs(ctx context.Context, text string) error {
	sent, parseErr := gtid.Parse(text)
	executed, err := mydb.ReadExecuted(ctx, p.conn)
	if err != nil {
		return err
	}
	purged, err := mydb.ReadPurged(ctx, p.conn)
	if err != nil {
		return err
	}
	switch {
	case parseErr != nil:
		p.Fail(takeoverCheck, "Give it as Debezium's offset has it.", "source.offset.gtids is not a set of GTIDs.")
	case !executed.Covers(&sent):
		p.Fail(takeoverCheck, wrongOffset, "source.offset has transactions that this server lacks. "+
			"It is another server's, or this one has been restored or is behind.")
	case !sent.Covers(&purged):
		p.Fail(takeoverCheck, startOver, "The server has purged transactions that follow source.offset, so they are lost.")
	}
	return nil
}

func (p *preflight) checkOffsetFile(ctx context.Context, offset connectors.Offset) error {
	files, err := p.conn.Query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return fmt.Errorf("list binlog files: %w", err)
	}
	i := slices.IndexFunc(files, func(file mydb.Row) bool { return file.Text(0) == offset.File })
	switch {
	case i < 0:
		p.Fail(takeoverCheck, wrongOffset, "The server has no binlog file %q. It has been purged, or is another server's.",
			offset.File)
	case offset.Pos > uint64(files[i].Int(1)):
		p.Fail(takeoverCheck, wrongOffset, "source.offset is beyond the end of %q.", offset.File)
	}
	return nil
}
