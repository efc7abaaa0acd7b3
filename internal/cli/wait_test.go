package cli

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

func TestPollOutlastsAShortOutageOnly(t *testing.T) {
	for name, c := range map[string]struct {
		status          int
		outage, timeout time.Duration
		want            string
	}{
		"a restart":     {status: http.StatusBadGateway, outage: maxOutage / 2},
		"a long outage": {status: http.StatusBadGateway, outage: 2 * maxOutage, want: "failed"},
		"a refusal":     {status: http.StatusForbidden, outage: time.Second, want: "failed"},
		"a timeout":     {status: http.StatusBadGateway, outage: maxOutage, timeout: time.Second, want: "within 1s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := poll(t.Context(), c.timeout, func(context.Context) (bool, error) {
				if time.Since(began) < c.outage {
					return false, &client.Problem{Status: c.status, Detail: "failed"}
				}
				return true, nil
			})
			if (err == nil) != (c.want == "") || !strings.Contains(errorText(err), c.want) {
				t.Errorf("%s gives %v", name, err)
			}
		})
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestWaitEndsAtItsGoalOrWhenAPersonIsNeeded(t *testing.T) {
	const streaming, paused = connectors.Streaming, connectors.Paused
	for _, c := range []struct {
		goal            connectors.State
		status          connectors.Status
		heals           bool
		reached, failed bool
	}{
		{goal: streaming, status: connectors.Status{State: streaming}, reached: true},
		{goal: streaming, status: connectors.Status{State: streaming, Pending: "a change"}},
		{goal: streaming, status: connectors.Status{State: paused}, reached: true},
		{goal: streaming, status: connectors.Status{State: paused, Changing: true}},
		{goal: streaming, status: connectors.Status{State: connectors.Blocked}, failed: true},
		{goal: streaming, status: connectors.Status{State: connectors.Blocked, Changing: true}},
		{goal: streaming, status: connectors.Status{State: connectors.NeedsCopy}, failed: true},
		{goal: streaming, status: connectors.Status{State: connectors.NeedsCopy}, heals: true},
		{goal: streaming, status: connectors.Status{State: connectors.Deleting, Changing: true}, failed: true},
		{goal: paused, status: connectors.Status{State: connectors.NeedsCopy}, heals: true, failed: true},
		{goal: paused, status: connectors.Status{State: connectors.Blocked}},
		{goal: gone, status: connectors.Status{State: connectors.Deleting}},
	} {
		connector := connectors.Connector{Status: c.status}
		if c.heals {
			connector.OnGap = connectors.Recopy
		}
		reached, err := hasReached(connectorRef{}, connector, c.goal)
		if reached != c.reached || (err != nil) != c.failed {
			t.Errorf("waiting for %s at %s gives %t, %v", c.goal, c.status.State, reached, err)
		}
	}
}
