package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// MaxNotifications bounds the checkpoint while nobody is listening.
	MaxNotifications = 200
	maxMessageRunes  = 2500
)

// IsAlert reports whether the tenant's webhooks are told of a kind of notification.
func IsAlert(kind tenants.Kind) bool { return slices.Contains(tenants.Alerts(), kind) }

// Notify adds a notification, and gives it its serial. It is committed with the records around it, so it is made once.
func (c *Checkpoint) Notify(notification connectors.Notification) {
	c.EditSetup(func(s *Setup) {
		s.LastNotification++
		notification.Serial = s.LastNotification
		notification.Message = shorten(notification.Message)
		s.Notifications = append(s.Notifications, notification)
		if len(s.Notifications) > MaxNotifications {
			s.Notifications = withoutOne(s.Notifications)
		}
	})
}

// Notifyf adds a notification that is only a message.
func (c *Checkpoint) Notifyf(kind tenants.Kind, format string, args ...any) {
	c.Notify(connectors.Notification{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

// Acknowledge forgets the notifications up to a serial.
func (c *Checkpoint) Acknowledge(serial int64) {
	isAcknowledged := func(n connectors.Notification) bool { return n.Serial <= serial }
	if notifications := c.setup.Notifications; len(notifications) == 0 || !isAcknowledged(notifications[0]) {
		return
	}
	c.EditSetup(func(s *Setup) {
		s.Notifications = slices.DeleteFunc(slices.Clone(s.Notifications), isAcknowledged)
	})
}

func shorten(message string) string { return fmt.Sprintf("%.*s", maxMessageRunes, message) }

// withoutOne drops the oldest notification that is neither an alert nor a verification's result.
// If there is none, it joins the shortest two neighbouring alerts of one kind, so that no alert is lost.
func withoutOne(list []connectors.Notification) []connectors.Notification {
	isExpendable := func(n connectors.Notification) bool { return n.Verification == nil && !IsAlert(n.Kind) }
	if i := slices.IndexFunc(list, isExpendable); i >= 0 {
		return slices.Delete(list, i, i+1)
	}

	joinedLength := func(i int) int { return len(list[i].Message) + len(list[i+1].Message) }
	best := -1
	for i := range len(list) - 1 {
		canJoin := list[i].Verification == nil && list[i].Kind == list[i+1].Kind
		if canJoin && (best < 0 || joinedLength(i) < joinedLength(best)) {
			best = i
		}
	}
	if best < 0 {
		return list
	}
	list[best+1].Message = shorten(list[best].Message + " " + list[best+1].Message)
	return slices.Delete(list, best, best+1)
}

// PendingNotification is about one table, and waits in case the same is found of others.
// One migration can alter hundreds.
type PendingNotification struct {
	Kind    tenants.Kind `json:"kind"`
	Message string       `json:"message"`
	// Pattern is Message without the table's name and topic.
	Pattern string     `json:"pattern"`
	Table   string     `json:"table"`
	Others  TableNames `json:"others,omitzero"`
}

// CheckSummary sums up the checks that have ended since the tenant was last told of any.
type CheckSummary struct {
	Tables TableNames `json:"tables,omitzero"`
	// Reason is the first table's.
	Reason  string `json:"reason,omitempty"`
	Sent    int64  `json:"sent,omitempty"`
	Deleted int64  `json:"deleted,omitempty"`
}

// TableNames counts tables, and names the first few.
type TableNames struct {
	Count int64    `json:"count"`
	Names []string `json:"names"`
}

// Add counts one more table.
func (n *TableNames) Add(name string) {
	const mostNamed = 5
	n.Count++
	if len(n.Names) < mostNamed {
		n.Names = append(slices.Clip(n.Names), name)
	}
}

func (n TableNames) String() string {
	names := strings.Join(n.Names, ", ")
	if more := n.Count - int64(len(n.Names)); more > 0 {
		return fmt.Sprintf("%s and %d more", names, more)
	}
	return names
}
