package connect

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/advice"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// refusal is the body of a failure, in both APIs.
type refusal struct {
	// Code is the HTTP status. The schema registry appends two digits to it, as in 40401.
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (r refusal) Error() string { return r.Message }

func (r refusal) httpStatus() int {
	if r.Code > 999 {
		return r.Code / 100
	}
	return r.Code
}

// fail answers with an error.
func (c *call) fail(err error) {
	r := c.refusalOf(err)
	switch r.httpStatus() {
	case http.StatusTooManyRequests:
		c.w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		c.w.Header().Set("Www-Authenticate", `Basic realm="Headgate"`)
		r.Message += " It may also be given as the password of any user."
	}
	_ = answer(c, r.httpStatus(), r)
}

func (c *call) refusalOf(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	if faults := configFaults(c.class, err); len(faults) > 0 {
		return invalidConfig(faults)
	}
	failure := c.service.Explainer.Explain(c.r.Context(), err)
	return refusal{failure.Status, failure.Message}
}

// invalidConfig words faults as Kafka Connect does.
func invalidConfig(faults field.Errors) refusal {
	lines := []string{
		fmt.Sprintf("Connector configuration is invalid and contains the following %d error(s):", len(faults)),
	}
	for _, fault := range faults[:min(len(faults), controlplane.MaxFaults)] {
		lines = append(lines, field.Errors{fault}.Error())
	}
	return refusal{http.StatusBadRequest, strings.Join(lines, "\n")}
}

// propertyOfCheck returns the property that a failed preflight check is reported under.
func propertyOfCheck(class debezium.Class, check string) string {
	switch {
	case check == "tables":
		return "table.include.list"
	case check == "topics":
		return "topic.prefix"
	case check == "registry":
		return "value.converter.schema.registry.url"
	case check == "publication":
		return "publication.name"
	case check == "takeover" && class.ReadsBinlog():
		return "offsets"
	case check == "takeover":
		return "slot.name"
	default: // The other checks are about the server.
		return "database.hostname"
	}
}

// configVocabulary returns the names of a spec's fields for someone who has given a config.
func configVocabulary(class debezium.Class) advice.Vocabulary {
	vocabulary := advice.Vocabulary{
		advice.SourceURL:         "the config",
		advice.SSLMode:           "database.sslmode",
		advice.SourceCA:          "database.sslrootcert",
		advice.SourceSlot:        "slot.name",
		advice.SourcePublication: "publication.name",
		advice.SourceOffset:      "the offset",
		advice.FormatRegistry:    "schema.registry.url",
	}
	if class.ReadsBinlog() {
		vocabulary[advice.SSLMode] = "database.ssl.mode"
	}
	return vocabulary
}

// configFaults returns what is wrong with a config, or nil if err is about something else.
func configFaults(class debezium.Class, err error) field.Errors {
	if refused, ok := errors.AsType[*controlplane.PreflightError](err); ok {
		return checkFaults(class, refused.Failed)
	}
	specFaults, _ := errors.AsType[field.Errors](err)
	var faults field.Errors
	for _, fault := range specFaults {
		faults.Add(fault.Field, "%s", configVocabulary(class).Translate(fault.Message))
	}
	return faults
}

// checkFaults turns failed preflight checks into faults of a config's properties.
func checkFaults(class debezium.Class, failed connectors.Checks) field.Errors {
	var faults field.Errors
	for _, check := range failed {
		message := configVocabulary(class).Translate(connectors.Checks{check}.String())
		faults.Add(propertyOfCheck(class, check.Name), "%s", message)
	}
	return faults
}
