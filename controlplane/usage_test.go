package controlplane

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

func TestUsageCountsWhatDeletedConnectorsLeftAndWrote(t *testing.T) {
	usage := sumUsage(placement.Inventory{
		Connectors: []store.TenantConnectorsRow{{Name: "shop", EventsWritten: 10}},
		Topics:     []store.Topic{{Kind: store.TableTopic, ConnectorName: "old", Bytes: 500, Partitions: 2}},
	}, []store.DeletedUsageRow{{ConnectorName: "shop", EventsWritten: 5}, {ConnectorName: "old", EventsWritten: 1}})

	if usage.Events != 16 || usage.Partitions != 2 || usage.Connectors != 1 || len(usage.ByConnector) != 2 {
		t.Fatalf("the usage is %+v", usage)
	}
	if old := usage.ByConnector[0]; !old.Deleted || old.StorageBytes != 500 {
		t.Errorf("the deleted connector has %+v", old)
	}
	if shop := usage.ByConnector[1]; shop.Deleted || shop.Events != 15 {
		t.Errorf("the connector that was made again has %+v", shop)
	}
}

func TestPeriodTakesDatesAndTimesInOrder(t *testing.T) {
	for period, valid := range map[Period]bool{
		{}:                                     true,
		{"2025-03-01", "2025-03-01T09:00:00Z"}: true,
		{"2025-03-02", "2025-03-01"}:           false,
		{"March", ""}:                          false,
	} {
		if _, _, err := period.parse(); valid != (err == nil) {
			t.Errorf("%+v gives %v", period, err)
		}
	}
}

func TestHourCursorLeadsBackToItsRow(t *testing.T) {
	var params store.HourlyUsageParams
	err := applyHourCursor(&params, hourCursor(store.HourlyUsage{Hour: now, TenantID: "id1", ConnectorName: "shop"}))
	if err != nil || !params.AfterHour.Equal(now) || params.AfterTenant != "id1" || params.AfterConnector != "shop" {
		t.Errorf("got %+v, %v", params, err)
	}
}

// twoPages lists one hour on each of two pages, unless the second fails.
func twoPages(failure error) func(Page) ([]tenants.HourlyUsage, string, error) {
	return func(page Page) ([]tenants.HourlyUsage, string, error) {
		if page.After == "" {
			return []tenants.HourlyUsage{{Connector: "first"}}, "more", nil
		}
		return []tenants.HourlyUsage{{Connector: "second"}}, "", failure
	}
}

func TestExportWritesEveryPage(t *testing.T) {
	write, err := ExportHours(twoPages(nil))
	if err != nil {
		t.Fatal(err)
	}
	var file strings.Builder
	write(&file)
	if !strings.Contains(file.String(), "first") || !strings.Contains(file.String(), "second") {
		t.Errorf("the file is %q", file.String())
	}
}

func TestExportThatFailsMidwayBreaksTheConnection(t *testing.T) {
	write, err := ExportHours(twoPages(errors.New("the database is gone")))
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if cause, _ := recover().(error); !errors.Is(cause, http.ErrAbortHandler) {
			t.Errorf("it ended with %v", cause)
		}
	}()
	write(io.Discard)
}
