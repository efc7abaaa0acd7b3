package connect

import (
	"net/http"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
)

// The states of Kafka Connect.
const (
	unassigned = "UNASSIGNED"
	running    = "RUNNING"
	paused     = "PAUSED"
	stopped    = "STOPPED"
	failed     = "FAILED"
)

type state struct {
	ID     *int   `json:"id,omitempty"`
	State  string `json:"state"`
	Worker string `json:"worker_id"`
	Trace  string `json:"trace,omitempty"`
}

type status struct {
	Name      string  `json:"name"`
	Connector state   `json:"connector"`
	Tasks     []state `json:"tasks"`
	Type      string  `json:"type"`
}

// statusOf has the one task fail whenever a person is needed. Its trace is the reason.
func statusOf(c controlplane.Configured) status {
	whole, task := state{State: running, Worker: "headgate"}, state{ID: new(0), State: running, Worker: "headgate", Trace: c.Status.Reason}
	switch now := c.Status.State; {
	case now == connectors.Provisioning && !c.Paused:
		task.State = unassigned
	case now == connectors.Blocked, now == connectors.NeedsCopy:
		task.State = failed
	case now == connectors.Paused, now == connectors.Provisioning:
		if whole.State, task.State, task.Trace = paused, paused, ""; c.Stopped {
			whole.State = stopped
			return status{c.Config["name"], whole, []state{}, "source"}
		}
	}
	if slices.ContainsFunc(c.Status.Topics, func(topic connectors.Topic) bool { return topic.State == connectors.NeedsCopy }) && task.State == running {
		task.State = failed
	}
	return status{c.Config["name"], whole, []state{task}, "source"}
}

type task struct {
	ID     taskID          `json:"id"`
	Config debezium.Config `json:"config"`
}

func (s server) addLifecycle() {
	s.handle("GET "+connectorPath+"/status", show(statusOf))
	s.handle("GET "+connectorPath+"/tasks", show(func(c controlplane.Configured) []task {
		tasks := []task{}
		for _, id := range infoOf(c).Tasks {
			tasks = append(tasks, task{id, c.Config})
		}
		return tasks
	}))
	s.handle("GET "+connectorPath+"/tasks/0/status", on(func(c *call, found controlplane.Configured) error {
		if tasks := statusOf(found).Tasks; len(tasks) > 0 {
			return answer(c, http.StatusOK, tasks[0])
		}
		return refusal{http.StatusNotFound, "A stopped connector has no task."}
	}))
	s.handle("PUT "+connectorPath+"/pause", on(func(c *call, found controlplane.Configured) error {
		return c.done(http.StatusAccepted, c.service.Halt(c.Context(), c.caller, c.path(found), false))
	}))
	s.handle("PUT "+connectorPath+"/stop", on(func(c *call, found controlplane.Configured) error {
		err := c.service.Halt(c.Context(), c.caller, c.path(found), true)
		if err == nil {
			c.await(found, func(now connectors.Connector) bool { return !now.Status.Changing })
		}
		return c.done(http.StatusNoContent, err)
	}))
	s.handle("PUT "+connectorPath+"/resume", on(func(c *call, found controlplane.Configured) error {
		_, err := c.service.Resume(c.Context(), c.caller, c.path(found))
		return c.done(http.StatusAccepted, err)
	}))
	s.handle("POST "+connectorPath+"/restart", on(restart))
	s.handle("POST "+connectorPath+"/tasks/0/restart", on(restart))
	s.handle("GET "+connectorPath+"/offsets", show(offsetsOf))
	s.handle("PATCH "+connectorPath+"/offsets", on(alterOffsets))
	s.handle("DELETE "+connectorPath+"/offsets", on(alterOffsets))
}

func restart(c *call, found controlplane.Configured) error {
	query, now := c.URL.Query(), statusOf(found)
	onlyFailed := query.Get("onlyFailed") == "true"
	if !onlyFailed || len(now.Tasks) > 0 && now.Tasks[0].State == failed {
		if err := c.service.Restart(c.Context(), c.caller, c.path(found)); err != nil {
			return err
		}
	}
	if onlyFailed || query.Get("includeTasks") == "true" {
		return answer(c, http.StatusAccepted, now)
	}
	return c.done(http.StatusNoContent, nil)
}

type offset struct {
	Partition struct {
		Server string `json:"server"`
	} `json:"partition"`
	Offset struct {
		LSN       uint64 `json:"lsn"`
		Processed uint64 `json:"lsn_proc"`
		Commit    uint64 `json:"lsn_commit"`
	} `json:"offset"`
}

type offsets struct {
	Offsets []offset `json:"offsets"`
}

// offsetsOf gives the slot's position, before which all is in Kafka.
func offsetsOf(c controlplane.Configured) offsets {
	var o offset
	o.Partition.Server, o.Offset.LSN, o.Offset.Commit = c.Server, c.Confirmed, c.Confirmed
	if given := c.Source.Offset; given != nil && c.Confirmed == 0 {
		o.Offset.LSN, o.Offset.Commit = max(given.LSN, given.Commit), given.Commit
	}
	if o.Offset.Processed = o.Offset.LSN; o.Offset.LSN == 0 {
		return offsets{[]offset{}}
	}
	return offsets{[]offset{o}}
}

func alterOffsets(c *call, found controlplane.Configured) (err error) {
	var given *connectors.Offset
	message := "The offsets for this connector have been altered successfully"
	switch {
	case !found.Stopped:
		return refusal{http.StatusBadRequest, "Connectors must be in the STOPPED state before their offsets can be modified."}
	case found.Begun && c.Method == http.MethodPatch:
		return refusal{http.StatusBadRequest, "The connector has begun, and its position goes with its slot. To send the tables again, DELETE the offsets."}
	case found.Begun:
		_, err = c.service.Snapshot(c.Context(), c.caller, c.path(found), connectors.SnapshotRequest{Tables: []string{connectors.EveryTable}})
		message = "The tables will be copied again, and the stream goes on from where it stopped."
	case c.Method == http.MethodPatch:
		body, err := c.body()
		if err != nil {
			return err
		}
		if given, err = debezium.ParseOffset(body.Raw, found.Server); err != nil {
			return refusal{http.StatusBadRequest, "The body cannot be used: " + err.Error() + "."}
		}
		fallthrough
	default:
		err = c.service.SetOffset(c.Context(), c.caller, c.tenant, found, given)
	}
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, struct {
		Message string `json:"message"`
	}{message})
}
