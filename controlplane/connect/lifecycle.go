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

const workerID = "headgate"

// state is that of a connector or of its task. Only a task has an ID.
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

// statusOf returns a connector's status in Kafka Connect's terms. The task's trace is Headgate's reason.
func statusOf(c controlplane.Configured) status {
	s := status{
		Name:      c.Config["name"],
		Connector: state{State: running, Worker: workerID},
		Tasks:     []state{},
		Type:      connectorType,
	}
	task := state{ID: new(0), State: taskState(c), Worker: workerID, Trace: c.Status.Reason}
	if task.State == paused {
		if c.Stopped {
			s.Connector.State = stopped
			return s
		}
		s.Connector.State = paused
		task.Trace = ""
	}
	s.Tasks = append(s.Tasks, task)
	return s
}

// taskState is FAILED whenever a person is needed, even for one table. Trouble that clears by itself is RUNNING.
func taskState(c controlplane.Configured) string {
	switch c.Status.State {
	case connectors.Provisioning:
		if c.Paused {
			return paused
		}
		return unassigned
	case connectors.Paused:
		return paused
	case connectors.Blocked, connectors.NeedsCopy:
		return failed
	}
	needsSnapshot := func(topic connectors.Topic) bool { return topic.State == connectors.NeedsCopy }
	if slices.ContainsFunc(c.Status.Topics, needsSnapshot) {
		return failed
	}
	return running
}

type task struct {
	ID     taskID          `json:"id"`
	Config debezium.Config `json:"config"`
}

func tasksOf(c controlplane.Configured) []task {
	tasks := []task{}
	for _, id := range infoOf(c).Tasks {
		tasks = append(tasks, task{ID: id, Config: c.Config})
	}
	return tasks
}

func (s server) addLifecycle() {
	s.handle("GET "+connectorPath+"/status", show(statusOf))
	s.handle("GET "+connectorPath+"/tasks", show(tasksOf))
	s.handle("GET "+connectorPath+"/tasks/0/status", withConnector(showTaskStatus))
	s.handle("PUT "+connectorPath+"/pause", withConnector(pause))
	s.handle("PUT "+connectorPath+"/stop", withConnector(stop))
	s.handle("PUT "+connectorPath+"/resume", withConnector(resume))
	s.handle("POST "+connectorPath+"/restart", withConnector(restart))
	s.handle("POST "+connectorPath+"/tasks/0/restart", withConnector(restart))
}

func showTaskStatus(c *call, found controlplane.Configured) error {
	tasks := statusOf(found).Tasks
	if len(tasks) == 0 {
		return refusal{http.StatusNotFound, "A stopped connector has no task."}
	}
	return answer(c, http.StatusOK, tasks[0])
}

func pause(c *call, found controlplane.Configured) error {
	if err := c.service.Configs.Pause(c.r.Context(), c.caller, c.pathOf(found)); err != nil {
		return err
	}
	return answerEmpty(c, http.StatusAccepted)
}

// stop waits a while for the connector to have stopped.
func stop(c *call, found controlplane.Configured) error {
	if err := c.service.Configs.Stop(c.r.Context(), c.caller, c.pathOf(found)); err != nil {
		return err
	}
	c.await(found, func(connector connectors.Connector) bool { return !connector.Status.Changing })
	return answerEmpty(c, http.StatusNoContent)
}

func resume(c *call, found controlplane.Configured) error {
	if _, err := c.service.Connectors.Resume(c.r.Context(), c.caller, c.pathOf(found)); err != nil {
		return err
	}
	return answerEmpty(c, http.StatusAccepted)
}

func restart(c *call, found controlplane.Configured) error {
	query := c.r.URL.Query()
	onlyFailed := query.Get("onlyFailed") == "true"
	if !onlyFailed || taskState(found) == failed {
		if err := c.service.Connectors.Restart(c.r.Context(), c.caller, c.pathOf(found)); err != nil {
			return err
		}
	}
	if onlyFailed || query.Get("includeTasks") == "true" {
		return answer(c, http.StatusAccepted, statusOf(found))
	}
	return answerEmpty(c, http.StatusNoContent)
}
