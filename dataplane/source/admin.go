package source

import (
	"context"
	"fmt"
	"net"

	"github.com/headgate-cdc/headgate/connectors"
)

// DialFunc opens a network connection. For a tenant's database it passes through the address guard.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Provisioner is the part of an Adapter that checks a database and manages what a connector keeps on it.
// The control plane, the workflows and `headgate run` use it, and the pipeline does not.
type Provisioner interface {
	// Preflight finds the tables that a valid spec selects, and all that would stop the spec from working or harm
	// the database. It changes nothing. Whatever goes wrong with the database is a failed check, not an error.
	Preflight(ctx context.Context, spec connectors.Spec, dial DialFunc, options PreflightOptions) (Findings, error)

	// Browse makes the preflight's checks of the server, and lists the database's tables with their sizes and with
	// what the preflight would say of each.
	Browse(
		ctx context.Context, request connectors.CatalogRequest, dial DialFunc, options PreflightOptions,
	) (connectors.Catalog, error)

	// Objects lists what one epoch of a connector needs on the database, in the order in which it must be made.
	// The list is empty for a database whose log can be read without any preparation.
	Objects(src connectors.Source, id connectors.ID, epoch int64) []Object

	// OpenAdmin prepares to connect to a database. The caller closes the result.
	OpenAdmin(src connectors.Source, dial DialFunc) (Admin, error)
}

// Admin administers one database. Its errors are connectors.StatusError values, which a tenant may be shown.
type Admin interface {
	ObjectManager
	LogMonitor
	Close()
}

// ObjectManager makes and drops a connector's objects. Every method can be repeated after a crash.
//
// It does not know who made an object. The caller vouches that it may change or drop the ones that it names.
type ObjectManager interface {
	// Exists reports whether the database has an object of that kind and name.
	Exists(ctx context.Context, object Object) (bool, error)

	// Ensure makes an Owned object for the tables of a resolved spec, or checks that any other object is fit for use.
	// If it has to wait for the application, it gives waiting the reason, perhaps from another goroutine.
	// If one table is the obstacle, the error holds a RefusedTableError.
	Ensure(ctx context.Context, object Object, resolved connectors.ResolvedSpec, waiting func(reason string)) error

	// Update readies an object for a stream that goes from one resolved spec to the next.
	// If one new table is the obstacle, the error holds a RefusedTableError.
	Update(ctx context.Context, object Object, before, next connectors.ResolvedSpec) error

	// Drop removes an object. One that is already gone is a success.
	Drop(ctx context.Context, object Object) error

	// ProtectWrites stops capturing each table whose writes an Owned object has come to break, and returns an
	// explanation for each. It returns those even with an error, which concerns the tables that are left.
	ProtectWrites(ctx context.Context, objects []Object) (explanations []string, err error)
}

// LogMonitor reads the state of a database's log.
type LogMonitor interface {
	// CurrentPosition returns the end of the log, in the notation of pipeline.Config.Until.
	CurrentPosition(ctx context.Context) (string, error)

	// Retention reports whether the log that a connector needs is still there, and what keeping it costs.
	// The objects are that connector's.
	Retention(ctx context.Context, objects []Object) (connectors.SlotReading, error)
}

// Object is something that a connector keeps on a database.
type Object struct {
	Kind      ObjectKind
	Name      string
	Ownership Ownership
}

// ObjectKind says what an object is for. A connector has at most one of each kind.
// The values are stored, and appear in messages.
type ObjectKind string

const (
	// PublicationObject chooses the tables whose changes the database sends.
	PublicationObject ObjectKind = "publication"
	// SlotObject makes the database keep its log until the connector has read it.
	SlotObject ObjectKind = "slot"
)

// Ownership says who makes and who drops an object.
type Ownership int

const (
	// Owned objects are made, changed and dropped by Headgate.
	Owned Ownership = iota
	// Supplied objects belong to the database's owner. Headgate never changes or drops them.
	Supplied
	// TakenOver objects were made for another reader, such as Debezium. They become Headgate's to drop only when
	// provisioning has ended.
	TakenOver
)

// ObjectOf returns the object of a kind, if there is one.
func ObjectOf(objects []Object, kind ObjectKind) (Object, bool) {
	for _, object := range objects {
		if object.Kind == kind {
			return object, true
		}
	}
	return Object{}, false
}

// RefusedTableError says that one table cannot be captured. The others can be, once it is left out.
type RefusedTableError struct {
	ID connectors.TableID
	// Reason is for the tenant.
	Reason string
}

func (e *RefusedTableError) Error() string {
	return fmt.Sprintf("the table with the id %s is refused", e.ID)
}
