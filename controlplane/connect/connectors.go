package connect

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

const (
	connectorPath = connectPath + "/connectors/{name}"
	connectorType = "source"

	// Kafka Connect answers some requests only once they have taken effect. Those wait this long at most.
	awaitTimeout  = 20 * time.Second
	awaitInterval = 200 * time.Millisecond
)

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

type info struct {
	Name   string          `json:"name"`
	Config debezium.Config `json:"config"`
	Tasks  []taskID        `json:"tasks"`
	Type   string          `json:"type"`
}

// infoOf gives a connector one task, or none while it is stopped.
func infoOf(c controlplane.Configured) info {
	name := c.Config["name"]
	tasks := []taskID{}
	if !c.Stopped {
		tasks = append(tasks, taskID{Connector: name})
	}
	return info{Name: name, Config: c.Config, Tasks: tasks, Type: connectorType}
}

// withConnector adapts a handler that needs the connector which the path names.
func withConnector(use func(*call, controlplane.Configured) error) handler {
	return func(c *call) error {
		found, err := c.find(c.r.PathValue("name"))
		if err != nil {
			return err
		}
		c.class = found.Config.Class()
		return use(c, found)
	}
}

// show returns a handler that answers with a view of the connector which the path names.
func show[T any](view func(controlplane.Configured) T) handler {
	return withConnector(func(c *call, found controlplane.Configured) error {
		return answer(c, http.StatusOK, view(found))
	})
}

func (c *call) find(name string) (controlplane.Configured, error) {
	return c.service.Configs.Get(c.r.Context(), c.caller, c.tenant, name)
}

func (c *call) pathOf(found controlplane.Configured) controlplane.Path {
	return controlplane.Path{Tenant: c.tenant, Connector: found.Name}
}

func (s server) addConnectors() {
	s.handle("GET "+connectPath+"/connectors", listConnectors)
	s.handle("POST "+connectPath+"/connectors", postConnector)
	s.handle("GET "+connectorPath, show(infoOf))
	s.handle("GET "+connectorPath+"/config", show(func(c controlplane.Configured) debezium.Config { return c.Config }))
	s.handle("PUT "+connectorPath+"/config", configureConnector)
	s.handle("PATCH "+connectorPath+"/config", configureConnector)
	s.handle("DELETE "+connectorPath, withConnector(deleteConnector))
	s.handle("GET "+connectorPath+"/topics", show(topicsOf))
	// The list of topics comes from the connector's tables, so there is nothing to reset.
	s.handle("PUT "+connectorPath+"/topics/reset", withConnector(func(c *call, _ controlplane.Configured) error {
		return answerEmpty(c, http.StatusAccepted)
	}))
}

// expansion is what ?expand= adds to a connector's name.
type expansion struct {
	Status *status `json:"status,omitempty"`
	Info   *info   `json:"info,omitempty"`
}

func listConnectors(c *call) error {
	all, err := c.service.Configs.List(c.r.Context(), c.caller, c.tenant)
	if err != nil {
		return err
	}
	wanted := c.r.URL.Query()["expand"]
	if len(wanted) == 0 {
		names := []string{}
		for _, found := range all {
			names = append(names, found.Config["name"])
		}
		return answer(c, http.StatusOK, names)
	}
	expanded := map[string]expansion{}
	for _, found := range all {
		var e expansion
		if slices.Contains(wanted, "status") {
			e.Status = new(statusOf(found))
		}
		if slices.Contains(wanted, "info") {
			e.Info = new(infoOf(found))
		}
		expanded[found.Config["name"]] = e
	}
	return answer(c, http.StatusOK, expanded)
}

// readConfig returns the config of the named connector: base, patched with the members of a JSON object.
func readConfig(base debezium.Config, object gjson.Result, name string) (debezium.Config, error) {
	config, err := base.Patch(object)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err.Error()}
	}
	if config["name"] != "" && config["name"] != name {
		return nil, refusal{
			http.StatusBadRequest,
			"The name in the config differs from the connector's. Remove it, or make them the same.",
		}
	}
	config["name"] = name
	return config, nil
}

var initialStates = map[string]controlplane.TargetState{
	running: controlplane.TargetRunning,
	paused:  controlplane.TargetPaused,
	stopped: controlplane.TargetStopped,
}

func postConnector(c *call) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	object, err := debezium.ConfigOf(body)
	if err != nil {
		return err
	}
	target, known := initialStates[cmp.Or(strings.ToUpper(body.Get("initial_state").String()), running)]
	if !known {
		return refusal{http.StatusBadRequest, "Set initial_state to RUNNING, PAUSED or STOPPED."}
	}
	config, err := readConfig(nil, object, strings.TrimSpace(body.Get("name").String()))
	if err != nil {
		return err
	}
	return createConnector(c, config, target)
}

func createConnector(c *call, config debezium.Config, target controlplane.TargetState) error {
	c.class = config.Class()
	if err := c.service.Configs.Create(c.r.Context(), c.caller, c.tenant, config, target); err != nil {
		return err
	}
	c.w.Header().Set("Location", "/v1/tenants/"+c.tenant+"/connect/connectors/"+url.PathEscape(config["name"]))
	return answerInfo(c, http.StatusCreated, config["name"])
}

func answerInfo(c *call, status int, name string) error {
	found, err := c.find(name)
	if err != nil {
		return err
	}
	return answer(c, status, infoOf(found))
}

// configureConnector serves PUT, which replaces a config or makes the connector, and PATCH, which changes a part.
func configureConnector(c *call) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	name := c.r.PathValue("name")
	old, findErr := c.find(name)
	var base debezium.Config
	if c.r.Method == http.MethodPatch {
		base = old.Config
	}
	config, err := readConfig(base, body, name)
	if err != nil {
		return err
	}
	if c.r.Method == http.MethodPut && controlplane.NotFound.Is(findErr) {
		return createConnector(c, config, controlplane.TargetRunning)
	}
	if findErr != nil {
		return findErr
	}
	c.class = config.Class()
	if err := c.service.Configs.Change(c.r.Context(), c.caller, c.tenant, old, config); err != nil {
		return err
	}
	return answerInfo(c, http.StatusOK, name)
}

// deleteConnector waits a while for the connector to be gone, since scripts use its name again at once.
func deleteConnector(c *call, found controlplane.Configured) error {
	_, err := c.service.Connectors.Delete(c.r.Context(), c.caller, c.pathOf(found), controlplane.Deletion{})
	if err != nil {
		return err
	}
	c.await(found, func(connectors.Connector) bool { return false })
	return answerEmpty(c, http.StatusNoContent)
}

// await returns once a connector meets the condition or is gone, and after awaitTimeout in any case.
func (c *call) await(found controlplane.Configured, condition func(connectors.Connector) bool) {
	ctx, cancel := context.WithTimeout(c.r.Context(), awaitTimeout)
	defer cancel()
	for {
		connector, err := c.service.Connectors.Get(c.r.Context(), c.caller, c.pathOf(found))
		if err != nil || condition(connector) {
			return
		}
		if !retry.Sleep(ctx, awaitInterval) {
			return
		}
	}
}

type topics struct {
	Topics []string `json:"topics"`
}

func topicsOf(c controlplane.Configured) map[string]topics {
	names := slices.Concat(c.Status.SideTopics, c.Status.RoutedTopics)
	for _, topic := range c.Status.Topics {
		if topic.Name != connectors.VariedTopics {
			names = append(names, topic.Name)
		}
	}
	slices.Sort(names)
	return map[string]topics{c.Config["name"]: {Topics: slices.Compact(names)}}
}
