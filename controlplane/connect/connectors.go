package connect

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/build"
)

const connectorPath = connectPath + "/connectors/{name}"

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

func infoOf(c controlplane.Configured) info {
	i := info{c.Config["name"], c.Config, []taskID{}, "source"}
	if !c.Stopped {
		i.Tasks = append(i.Tasks, taskID{i.Name, 0})
	}
	return i
}

// on adapts a use of the connector that the path names.
func on(use func(*call, controlplane.Configured) error) func(*call) error {
	return func(c *call) error {
		found, err := c.find(c.PathValue("name"))
		if err != nil {
			return err
		}
		return use(c, found)
	}
}

// show adapts a view of that connector.
func show[T any](view func(controlplane.Configured) T) func(*call) error {
	return on(func(c *call, found controlplane.Configured) error { return answer(c, http.StatusOK, view(found)) })
}

func (c *call) find(name string) (controlplane.Configured, error) {
	return c.service.Configured(c.Context(), c.caller, c.tenant, name)
}

func (c *call) path(found controlplane.Configured) controlplane.Path {
	return controlplane.Path{Tenant: c.tenant, Connector: found.Name}
}

func (s server) addConnectors() {
	s.handle(connectPath+"/", func(*call) error {
		return refusal{http.StatusNotFound, "Headgate has no such operation of Kafka Connect's."}
	})
	s.handle("GET "+connectPath, func(c *call) error {
		return answer(c, http.StatusOK, struct {
			Version string `json:"version"`
			Commit  string `json:"commit"`
			Cluster string `json:"kafka_cluster_id"`
		}{"4.0.0", "headgate-" + build.Version, c.tenant}) // tools choose their requests by Kafka's version
	})
	s.handle("GET "+connectPath+"/health", func(c *call) error {
		if err := c.service.Ready(c.Context(), ""); err != nil {
			return err
		}
		return answer(c, http.StatusOK, struct {
			Status  string `json:"status"`
			Message string `json:"message"`
		}{"healthy", "Headgate is ready."})
	})
	s.handle("GET "+connectPath+"/connectors", list)
	s.handle("POST "+connectPath+"/connectors", create)
	s.handle("GET "+connectorPath, show(infoOf))
	s.handle("GET "+connectorPath+"/config", show(func(c controlplane.Configured) debezium.Config { return c.Config }))
	s.handle("PUT "+connectorPath+"/config", configure)
	s.handle("PATCH "+connectorPath+"/config", configure)
	s.handle("DELETE "+connectorPath, on(remove))
	s.handle("GET "+connectorPath+"/topics", show(topicsOf))
	s.handle("PUT "+connectorPath+"/topics/reset", on(func(c *call, _ controlplane.Configured) error { return c.done(http.StatusAccepted, nil) }))
}

func list(c *call) error {
	all, err := c.service.AllConfigured(c.Context(), c.caller, c.tenant)
	if err != nil {
		return err
	}
	type expansion struct {
		Status *status `json:"status,omitempty"`
		Info   *info   `json:"info,omitempty"`
	}
	wanted, names, expanded := c.URL.Query()["expand"], []string{}, map[string]expansion{}
	for _, found := range all {
		var e expansion
		if slices.Contains(wanted, "status") {
			e.Status = new(statusOf(found))
		}
		if slices.Contains(wanted, "info") {
			e.Info = new(infoOf(found))
		}
		names, expanded[found.Config["name"]] = append(names, found.Config["name"]), e
	}
	if len(wanted) == 0 {
		return answer(c, http.StatusOK, names)
	}
	return answer(c, http.StatusOK, expanded)
}

// readConfig returns base with the members of an object, for the connector of that name.
func readConfig(base debezium.Config, object gjson.Result, name string) (debezium.Config, error) {
	config, err := base.Patch(object)
	switch {
	case err != nil:
		return nil, refusal{http.StatusBadRequest, err.Error()}
	case cmp.Or(config["name"], name) != name:
		return nil, refusal{http.StatusBadRequest, "The name in the config differs from the connector's. Remove it, or make them the same."}
	}
	config["name"] = name
	return config, nil
}

func create(c *call) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	object, err := debezium.ConfigOf(body)
	if err != nil {
		return err
	}
	config, err := readConfig(nil, object, strings.TrimSpace(body.Get("name").String()))
	state := cmp.Or(strings.ToUpper(body.Get("initial_state").String()), running)
	if !slices.Contains([]string{running, paused, stopped}, state) {
		err = refusal{http.StatusBadRequest, "Set initial_state to RUNNING, PAUSED or STOPPED."}
	}
	if err != nil {
		return err
	}
	return c.create(config, state)
}

func (c *call) create(config debezium.Config, state string) error {
	if err := c.service.CreateFromConfig(c.Context(), c.caller, c.tenant, config, state == paused, state == stopped); err != nil {
		return err
	}
	c.w.Header().Set("Location", "/v1/tenants/"+c.tenant+"/connect/connectors/"+url.PathEscape(config["name"]))
	return c.answerInfo(http.StatusCreated, config["name"])
}

func (c *call) answerInfo(status int, name string) error {
	found, err := c.find(name)
	if err != nil {
		return err
	}
	return answer(c, status, infoOf(found))
}

func configure(c *call) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	name := c.PathValue("name")
	old, missing := c.find(name)
	var base debezium.Config
	if c.Method == http.MethodPatch {
		base = old.Config
	}
	config, err := readConfig(base, body, name)
	switch {
	case err != nil:
		return err
	case c.Method == http.MethodPut && controlplane.NotFound.Is(missing):
		return c.create(config, running)
	case missing != nil:
		return missing
	}
	if err := c.service.ChangeConfig(c.Context(), c.caller, c.tenant, old, config); err != nil {
		return err
	}
	return c.answerInfo(http.StatusOK, name)
}

// remove waits a while for the name to be free, since scripts use it again at once.
func remove(c *call, found controlplane.Configured) error {
	if _, err := c.service.DeleteConnector(c.Context(), c.caller, c.path(found), controlplane.Deletion{}); err != nil {
		return err
	}
	c.await(found, func(connectors.Connector) bool { return false })
	return c.done(http.StatusNoContent, nil)
}

// await gives a connector some seconds to be gone, or to be so.
func (c *call) await(found controlplane.Configured, so func(connectors.Connector) bool) {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if now, err := c.service.Connector(c.Context(), c.caller, c.path(found)); err != nil || so(now) {
			return
		}
	}
}

type topics struct {
	Topics []string `json:"topics"`
}

func topicsOf(c controlplane.Configured) map[string]topics {
	names := slices.Concat([]string{}, c.Status.SideTopics, c.Status.RoutedTopics)
	for _, topic := range c.Status.Topics {
		if topic.Name != connectors.VariedTopics {
			names = append(names, topic.Name)
		}
	}
	return map[string]topics{c.Config["name"]: {slices.Compact(slices.Sorted(slices.Values(names)))}}
}
