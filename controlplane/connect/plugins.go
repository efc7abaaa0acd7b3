package connect

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/build"
)

const pluginPath = connectPath + "/connector-plugins"

type plugin struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`
}

type definition struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Required      bool     `json:"required"`
	Default       *string  `json:"default_value"`
	Importance    string   `json:"importance"`
	Documentation string   `json:"documentation"`
	Group         string   `json:"group"`
	Width         string   `json:"width"`
	DisplayName   string   `json:"display_name"`
	Dependents    []string `json:"dependents"`
	Order         int      `json:"order_in_group"`
}

const group = "Connector"

func define(order int, name string) definition {
	d := definition{Name: name, Type: "STRING", Importance: "MEDIUM", Documentation: "As in Debezium.", Group: group, Width: "MEDIUM", DisplayName: name, Dependents: []string{}, Order: order}
	if d.Required = slices.Contains([]string{"name", "connector.class", "topic.prefix", "database.hostname", "database.user", "database.dbname"}, name); d.Required {
		d.Importance = "HIGH"
	}
	if (debezium.Config{name: "-----BEGIN"}).Redacted()[name] == debezium.Hidden {
		d.Type = "PASSWORD"
	}
	return d
}

type value struct {
	Name        string   `json:"name"`
	Value       *string  `json:"value"`
	Recommended []string `json:"recommended_values"`
	Errors      []string `json:"errors"`
	Visible     bool     `json:"visible"`
}

type setting struct {
	Definition definition `json:"definition"`
	Value      value      `json:"value"`
}

func (s server) addPlugins() {
	s.handle("GET "+pluginPath, func(c *call) error {
		return answer(c, http.StatusOK, []plugin{{debezium.Class, "source", build.Version}})
	})
	s.handle("GET "+pluginPath+"/{class}/config", ofPlugin(func(c *call) error {
		definitions := make([]definition, len(debezium.Read))
		for i, name := range debezium.Read {
			definitions[i] = define(i, name)
		}
		return answer(c, http.StatusOK, definitions)
	}))
	s.handle("PUT "+pluginPath+"/{class}/config/validate", ofPlugin(validate))
}

func ofPlugin(use func(*call) error) func(*call) error {
	return func(c *call) error {
		if !debezium.IsClass(c.PathValue("class")) {
			return refusal{http.StatusNotFound, "The only plugin is " + debezium.Class + "."}
		}
		return use(c)
	}
}

func validate(c *call) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	config, err := readConfig(nil, body, cmp.Or(body.Get("name").String(), "unnamed"))
	if err != nil {
		return err
	}
	forecast, err := c.service.CheckConfig(c.Context(), c.caller, c.tenant, config)
	faults := faultsOf(cmp.Or(err, error(&controlplane.PreflightError{Failed: forecast.Checks.Failed()})))
	if err != nil && faults == nil {
		return err
	}
	names, errors := slices.AppendSeq(slices.Clone(debezium.Read), maps.Keys(config)), map[string][]string{}
	for _, fault := range faults {
		names, errors[fault.Field] = append(names, fault.Field), append(errors[fault.Field], fault.Message)
	}
	var settings []setting
	shown := config.Redacted()
	for i, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		v := value{Name: name, Recommended: []string{}, Errors: append([]string{}, errors[name]...), Visible: true}
		if text, set := shown[name]; set {
			v.Value = &text
		}
		settings = append(settings, setting{define(i, name), v})
	}
	return answer(c, http.StatusOK, struct {
		Name    string    `json:"name"`
		Errors  int       `json:"error_count"`
		Groups  []string  `json:"groups"`
		Configs []setting `json:"configs"`
	}{debezium.Class, len(faults), []string{group}, settings})
}
