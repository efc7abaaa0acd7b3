package connect

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

const (
	pluginPath = connectPath + "/connector-plugins"
	// propertyGroup is the one group that all properties are in.
	propertyGroup = "Connector"
)

type plugin struct {
	Class   debezium.Class `json:"class"`
	Type    string         `json:"type"`
	Version string         `json:"version"`
}

// definition describes a property, for tools that build a form from it.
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

func define(class debezium.Class, position int, name string) definition {
	d := definition{
		Name:          name,
		Type:          "STRING",
		Required:      slices.Contains(class.Required(), name),
		Importance:    "MEDIUM",
		Documentation: "As in Debezium.",
		Group:         propertyGroup,
		Width:         "MEDIUM",
		DisplayName:   name,
		Dependents:    []string{},
		Order:         position,
	}
	if d.Required {
		d.Importance = "HIGH"
	}
	if isSecret(name) {
		d.Type = "PASSWORD"
	}
	return d
}

// isSecret reports whether redaction can hide a property. The probe is PEM text, since a key is hidden only as that.
func isSecret(name string) bool {
	probe := debezium.Config{name: "-----BEGIN"}
	return probe.Redacted()[name] == debezium.Hidden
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

type validation struct {
	Name    string    `json:"name"`
	Errors  int       `json:"error_count"`
	Groups  []string  `json:"groups"`
	Configs []setting `json:"configs"`
}

func (s server) addPlugins() {
	s.handle("GET "+pluginPath, func(c *call) error {
		var plugins []plugin
		for _, class := range debezium.Classes {
			plugins = append(plugins, plugin{Class: class, Type: connectorType, Version: build.Version})
		}
		return answer(c, http.StatusOK, plugins)
	})
	s.handle("GET "+pluginPath+"/{class}/config", withPlugin(listDefinitions))
	s.handle("PUT "+pluginPath+"/{class}/config/validate", withPlugin(validate))
}

// withPlugin adapts a handler that needs the class which the path names.
func withPlugin(use func(*call, debezium.Class) error) handler {
	return func(c *call) error {
		class, known := debezium.ParseClass(c.r.PathValue("class"))
		if !known {
			return refusal{http.StatusNotFound, "There is no such plugin: choose " + debezium.ClassChoices + "."}
		}
		return use(c, class)
	}
}

func listDefinitions(c *call, class debezium.Class) error {
	var definitions []definition
	for i, name := range class.Properties() {
		definitions = append(definitions, define(class, i, name))
	}
	return answer(c, http.StatusOK, definitions)
}

// validate runs the preflight on a config. As in Kafka Connect, its faults are part of a successful answer.
func validate(c *call, class debezium.Class) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	config, err := readConfig(nil, body, cmp.Or(body.Get("name").String(), "unnamed"))
	if err != nil {
		return err
	}
	if given, known := debezium.ParseClass(config["connector.class"]); known && given != class {
		return refusal{http.StatusBadRequest, "The config's connector.class is not the plugin that the path names."}
	}
	forecast, err := c.service.Configs.Check(c.r.Context(), c.caller, c.tenant, config)
	if err != nil {
		faults := configFaults(class, err)
		if len(faults) == 0 {
			return err
		}
		return answer(c, http.StatusOK, validationOf(class, config, faults))
	}
	return answer(c, http.StatusOK, validationOf(class, config, checkFaults(class, forecast.Checks.Failed())))
}

// validationOf lists, by name, every property that Headgate reads, that the config has, or that a fault is about.
func validationOf(class debezium.Class, config debezium.Config, faults field.Errors) validation {
	messages := map[string][]string{}
	for _, fault := range faults {
		messages[fault.Field] = append(messages[fault.Field], fault.Message)
	}
	names := slices.Concat(class.Properties(), slices.Collect(maps.Keys(config)), slices.Collect(maps.Keys(messages)))
	slices.Sort(names)

	result := validation{Name: string(class), Errors: len(faults), Groups: []string{propertyGroup}}
	redacted := config.Redacted()
	for i, name := range slices.Compact(names) {
		v := value{Name: name, Recommended: []string{}, Errors: append([]string{}, messages[name]...), Visible: true}
		if text, isSet := redacted[name]; isSet {
			v.Value = &text
		}
		result.Configs = append(result.Configs, setting{Definition: define(class, i, name), Value: v})
	}
	return result
}
