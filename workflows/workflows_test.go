package workflows

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
)

// activityTypes collects the function type of each activity that a server registers, by its name.
type activityTypes map[string]reflect.Type

func (types activityTypes) RegisterActivity(activities any) {
	value := reflect.ValueOf(activities)
	for i := range value.NumMethod() {
		name := value.Type().Method(i).Name
		if types[name] != nil {
			panic(name + " is registered twice")
		}
		types[name] = value.Method(i).Type()
	}
}

// script runs a workflow with a stand-in under the name of each activity that a server really registers.
type script struct {
	env *testsuite.TestWorkflowEnvironment
	job Job
	// failing names the activities that fail.
	failing []string
	ran     []string
}

func newScript(goal Goal, failing ...string) *script {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	s := &script{env: suite.NewTestWorkflowEnvironment(), job: Job{ID: "id", Generation: 5, Goal: goal}, failing: failing}
	registerWorkflows(s.env)
	types := activityTypes{}
	new(Server).registerActivities(types)
	for name, signature := range types {
		standIn := reflect.MakeFunc(signature, func([]reflect.Value) []reflect.Value {
			var err error
			if slices.Contains(s.failing, name) {
				err = temporal.NewNonRetryableApplicationError("failed", "test", nil)
			}
			if signature.NumOut() == 2 { // It reads the job.
				return []reflect.Value{reflect.ValueOf(s.job), reflect.ValueOf(&err).Elem()}
			}
			s.ran = append(s.ran, name)
			return []reflect.Value{reflect.ValueOf(&err).Elem()}
		})
		s.env.RegisterActivityWithOptions(standIn.Interface(), activity.RegisterOptions{Name: name})
	}
	return s
}

func (s *script) requireRan(t *testing.T, names string) {
	t.Helper()
	if diff := cmp.Diff(strings.Fields(names), s.ran, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

// nextInput returns the input of the run that the workflow has continued as.
func (s *script) nextInput(t *testing.T) (in Input) {
	t.Helper()
	next, continued := errors.AsType[*workflow.ContinueAsNewError](s.env.GetWorkflowError())
	if !continued {
		t.Fatalf("the workflow ended with %v", s.env.GetWorkflowError())
	}
	if err := converter.GetDefaultDataConverter().FromPayloads(next.Input, &in); err != nil {
		t.Fatal(err)
	}
	return in
}

func TestEachGoalHasItsSteps(t *testing.T) {
	const provisioning = "AwaitTenant MakeTopics MakePublication MakeSlot WriteFirstCheckpoint FinishProvisioning"
	for _, c := range []struct {
		workflow string
		goal     Goal
		steps    string
	}{
		{"Connector", goalNone, ""},
		{"Connector", goalProvision, provisioning},
		{"Connector", goalClear, "DropSlot DropPublication StopStream FinishClearing " + provisioning},
		{"Connector", goalStop, "DropCondemnedSlot StopStream RecopyIfAsked FinishStop"},
		{"Connector", goalUpdate, "HoldStream Reselect AddWantedTopics MakeTopics UpdatePublication FinishUpdate"},
		{"Connector", goalResume, "FinishResume"},
		{"Connector", goalTearDown, "DropSlot DropPublication StopStream DeleteTopics ForgetConnector"},
		{"Tenant", goalProvision, "CheckNamespace GrantAccess FinishTenant"},
		{"Tenant", goalUpdate, "GrantAccess DeleteDoomedTopics ConfigureTopics FinishTenant"},
		{"Tenant", goalTearDown, "RevokeReaders AwaitConnectorsGone EmptyNamespace RevokeUsers PurgeActivity ForgetTenant"},
	} {
		t.Run(c.workflow+"/"+string(c.goal), func(t *testing.T) {
			s := newScript(c.goal)
			s.env.ExecuteWorkflow(c.workflow, Input{ID: "id"})
			if err := s.env.GetWorkflowError(); err != nil {
				t.Error(err)
			}
			s.requireRan(t, c.steps)
		})
	}
}

func TestNoSlotIsMadeWhileKafkaIsDown(t *testing.T) {
	s := newScript(goalProvision, "MakeTopics")
	s.env.ExecuteWorkflow(Connector, Input{ID: "id", Failures: 2})
	s.requireRan(t, "AwaitTenant MakeTopics")
	if in := s.nextInput(t); in != (Input{ID: "id", Failures: 3}) {
		t.Errorf("got %+v", in)
	}
}

func TestTeardownClearsKafkaWhileTheDatabaseIsAwayButKeepsTheRow(t *testing.T) {
	s := newScript(goalTearDown, "DropSlot")
	s.env.ExecuteWorkflow(Connector, Input{ID: "id"})
	s.requireRan(t, "DropSlot StopStream DeleteTopics")
	s.nextInput(t)
}

func TestOnlyANewerGenerationCutsThePauseAfterAFailureShort(t *testing.T) {
	for generation, want := range map[int64]struct {
		failures int
		pause    time.Duration
	}{5: {21, longestPause}, 6: {0, time.Second}} {
		s := newScript(goalResume, "FinishResume")
		began := s.env.Now()
		s.env.RegisterDelayedCallback(func() { s.env.SignalWorkflow(changedSignal, generation) }, time.Second)
		s.env.ExecuteWorkflow(Connector, Input{ID: "id", Failures: 20})
		pause := s.env.Now().Sub(began)
		cutShort := pause < longestPause
		if s.nextInput(t).Failures != want.failures || cutShort != (want.pause < longestPause) {
			t.Errorf("generation %d: %+v after %s", generation, s.nextInput(t), pause)
		}
	}
}

func TestTenantsStepsRunToTheirEndThroughANewerRequest(t *testing.T) {
	s := newScript(goalUpdate)
	s.env.RegisterDelayedCallback(func() { s.env.SignalWorkflow(changedSignal, int64(6)) }, 0)
	s.env.ExecuteWorkflow(Tenant, Input{ID: "id"})
	s.requireRan(t, "GrantAccess DeleteDoomedTopics ConfigureTopics FinishTenant")
	s.nextInput(t)
}

func TestScheduledWorkflowsGoOnAfterAFailure(t *testing.T) {
	for name, steps := range map[string]string{
		"CatchUp": "SignalLagging AnnounceStates DispatchAlerts TakeSamples ExpireRows",
		"Sweep":   "SweepSlots DispatchAlerts",
		"Meter":   "MeasureStorage ReclaimStorage WarnOfExpiry PurgeTopics DispatchAlerts",
		"Drift":   "FindDrift DispatchAlerts",
	} {
		s := newScript(goalNone, strings.Fields(steps)[0])
		s.env.ExecuteWorkflow(name)
		s.requireRan(t, steps)
		if s.env.GetWorkflowError() == nil {
			t.Errorf("%s hides its failure", name)
		}
	}
}

func TestAlertIsGivenUpOnlyIfItFails(t *testing.T) {
	for failing, steps := range map[string]string{"": "PostAlert", "PostAlert": "PostAlert GiveUpAlert"} {
		s := newScript(goalNone, failing)
		s.env.ExecuteWorkflow(Deliver, store.Delivery{})
		s.requireRan(t, steps)
	}
}

func TestFailedStepTellsTheTenantItsReasonAndTemporalNothing(t *testing.T) {
	runner := stepRunner{metrics: NewMetrics(prometheus.NewRegistry()), log: slog.New(slog.DiscardHandler)}
	var told string
	step := func(ctx context.Context) error {
		work := func(context.Context) error {
			return fmt.Errorf("make slot: %w", connectors.Block("The table payroll has no key."))
		}
		return runner.runForJob(ctx, Job{}, time.Minute, work, func(state connectors.State, reason string) error {
			told = fmt.Sprint(state, ": ", reason)
			return nil
		})
	}
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(runner.log))
	env := suite.NewTestActivityEnvironment()
	env.RegisterActivityWithOptions(step, activity.RegisterOptions{Name: "Step"})
	_, err := env.ExecuteActivity("Step")
	if err == nil || strings.Contains(err.Error(), "payroll") {
		t.Errorf("Temporal got %v", err)
	}
	if told != "blocked: The table payroll has no key." {
		t.Errorf("the tenant got %q", told)
	}
}
