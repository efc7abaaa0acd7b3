package tenants_test

import (
	"fmt"

	"github.com/headgate-cdc/headgate/tenants"
)

// A tenant's limits are Headgate's defaults, overridden by its plan and then by its own overrides.
func ExampleLimits_With() {
	plan := tenants.Overrides{StorageBytes: new(100 * tenants.GiB), Retention: new(30 * tenants.Day)}
	own := tenants.Overrides{Retention: new(3 * tenants.Day)}

	limits := tenants.DefaultLimits().With(plan).With(own)
	fmt.Println(limits.StorageBytes, limits.Retention, limits.MaxConnectors)
	// Output: 100 GiB 3d 10
}

func ExampleLimits_LossesFrom() {
	old := tenants.DefaultLimits()
	shorter := old.With(tenants.Overrides{Retention: new(tenants.Day)})
	for _, loss := range shorter.LossesFrom(old) {
		fmt.Println(loss)
	}
	// Output: Retention falls from 7 days to 1 day. Older records will be deleted, read or not.
}

func ExampleReadLimits() {
	change, err := tenants.ReadLimits(
		tenants.Typed{Name: "storageBytes", Text: "50GiB"},
		tenants.Typed{Name: "retention"},
	)
	fmt.Println(change, err)

	_, err = tenants.ReadLimits(tenants.Typed{Name: "retension", Text: "7d"})
	fmt.Println(err)
	// Output:
	// storageBytes to 50 GiB, retention to the plan's value <nil>
	// retension: there is no such limit; did you mean "retention"?
}

func ExampleParseSize() {
	size, err := tenants.ParseSize("1.5 GiB")
	fmt.Println(int64(size), err)
	// Output: 1610612736 <nil>
}

func ExampleNamespace_HoldsTopic() {
	acme := tenants.Namespace{Name: "acme", Granted: []string{"legacy."}}
	for _, topic := range []string{"acme.shop.public.orders", "legacy.orders", "acme-eu.shop.public.orders"} {
		fmt.Println(topic, acme.HoldsTopic(topic))
	}
	// Output:
	// acme.shop.public.orders true
	// legacy.orders true
	// acme-eu.shop.public.orders false
}
