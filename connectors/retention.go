package connectors

import (
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// LogRetention says how long a connector has until its source deletes log that it has yet to read. Only a source
// without slots does that. Its methods take nil for a log that does not expire.
type LogRetention struct {
	Period      tenants.Duration `json:"period" doc:"How long the source keeps its log, whether or not it has been read."`
	SecondsLeft int64            `json:"secondsLeft" doc:"Until the oldest change that is not in Kafka may be deleted, which is a gap. It stays near period while the connector keeps up."`
}

// RetentionAt returns the time that is left to a connector with that lag, or nil if the log does not expire.
func (r SlotReading) RetentionAt(lag time.Duration) *LogRetention {
	if r.Retention <= 0 {
		return nil
	}
	left := max(time.Duration(r.Retention)-max(lag, 0), 0)
	return &LogRetention{Period: r.Retention, SecondsLeft: int64(left.Round(time.Second).Seconds())}
}

// Percent returns how much of the period the connector is behind, from 0 to 100.
func (r *LogRetention) Percent() int {
	if r == nil {
		return 0
	}
	period := time.Duration(r.Period).Seconds()
	return int(100 * max(period-float64(r.SecondsLeft), 0) / period)
}

// String says the time left in words, like "5 days left of 7 days". It is empty for a log that does not expire.
func (r *LogRetention) String() string {
	if r == nil {
		return ""
	}
	return tenants.Roughly(float64(r.SecondsLeft)) + " left of " + r.Period.InWords()
}

// Judge warns once at 50% of the period and once at 80%, and again after the connector has caught up. It takes the
// percentage that was last warned of, and returns the one to remember. The warning is empty if none is due.
func (r *LogRetention) Judge(warned int) (next int, warning string) {
	percent := r.Percent()
	switch {
	case percent >= 80 && warned < 80:
		return 80, r.warning()
	case percent >= 50 && warned < 50:
		return 50, r.warning()
	case percent < 40: // The margin keeps a lag that hovers around 50% from warning again and again.
		return 0, ""
	default:
		return warned, ""
	}
}

func (r *LogRetention) warning() string {
	when := "in " + tenants.Roughly(float64(r.SecondsLeft))
	if r.SecondsLeft == 0 {
		when = "at any moment"
	}
	return fmt.Sprintf("The connector is behind by %d%% of the time for which the source keeps its log (%s). "+
		"Changes that it has not read may expire %s, and it then needs a new copy. "+
		"Get it streaming, or have the source keep its log for longer.", r.Percent(), r.Period.InWords(), when)
}
