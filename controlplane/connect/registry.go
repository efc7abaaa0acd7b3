package connect

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/registry"
)

// The errors of Confluent's API.
var (
	errNoSubject = refusal{40401, "Subject not found."}
	errNoVersion = refusal{40402, "Version not found."}
	errNoSchema  = refusal{40403, "Schema not found."}
	errReadOnly  = refusal{42205, "This registry is read-only: connectors add their own schemas."}
)

// constantAnswers has the JSON of the registry's settings, by path.
var constantAnswers = map[string]string{
	"":                  `{}`,
	"/schemas/types":    `["AVRO"]`,
	"/config":           `{"compatibilityLevel":"NONE"}`,
	"/config/{subject}": `{"compatibilityLevel":"NONE"}`,
	"/mode":             `{"mode":"READONLY"}`,
}

func (s server) addRegistry() {
	s.handle(registryPath+"/", func(c *call) error {
		if c.r.Method != http.MethodGet {
			return errReadOnly
		}
		return refusal{http.StatusNotFound, "Headgate's registry has no such operation."}
	})
	for path, text := range constantAnswers {
		s.handle("GET "+registryPath+path, func(c *call) error { return answerRaw(c, text) })
	}
	s.handle("GET "+registryPath+"/schemas/ids/{id}", showSchema)
	s.handle("GET "+registryPath+"/schemas/ids/{id}/schema", showSchema)
	s.handle("GET "+registryPath+"/schemas", withVersions(listVersions))
	s.handle("GET "+registryPath+"/schemas/ids/{id}/versions", withVersions(listVersions))
	s.handle("GET "+registryPath+"/subjects", withVersions(listSubjects))
	s.handle("GET "+registryPath+"/schemas/ids/{id}/subjects", withVersions(listSubjects))
	s.handle("GET "+registryPath+"/subjects/{subject}/versions", withVersions(listVersionNumbers))
	s.handle("GET "+registryPath+"/subjects/{subject}/versions/{version}", withVersions(showVersion))
	s.handle("GET "+registryPath+"/subjects/{subject}/versions/{version}/schema", withVersions(showVersion))
	s.handle("POST "+registryPath+"/subjects/{subject}", withVersions(lookUpSchema))
}

// answerRaw answers with a text that is JSON already.
func answerRaw(c *call, text string) error { return answer(c, http.StatusOK, json.RawMessage(text)) }

// wantsBareSchema reports whether the path asks for a schema's text without the object around it.
func (c *call) wantsBareSchema() bool { return strings.HasSuffix(c.r.Pattern, "/schema") }

// withVersions adapts a handler that needs the registry's versions: those with the path's subject or id if it has
// either, or else all.
func withVersions(use func(*call, []registry.Version) error) handler {
	return func(c *call) error {
		all, err := c.service.Schemas.List(c.r.Context(), c.caller, c.tenant)
		if err != nil {
			return err
		}
		versions, err := selectVersions(all, c.r.PathValue("subject"), c.r.PathValue("id"))
		if err != nil {
			return err
		}
		return use(c, versions)
	}
}

// selectVersions returns the versions with a subject and an id. Either may be empty, which matches all.
func selectVersions(all []registry.Version, subject, id string) ([]registry.Version, error) {
	selected := []registry.Version{}
	for _, v := range all {
		subjectMatches := subject == "" || v.Subject == subject
		idMatches := id == "" || strconv.Itoa(int(v.ID)) == id
		if subjectMatches && idMatches {
			selected = append(selected, v)
		}
	}
	switch {
	case len(selected) == 0 && subject != "":
		return nil, errNoSubject
	case len(selected) == 0 && id != "":
		return nil, errNoSchema
	}
	return selected, nil
}

func showSchema(c *call) error {
	id, _ := strconv.ParseInt(c.r.PathValue("id"), 10, 32) // What is not a number finds no schema.
	text, err := c.service.Schemas.Get(c.r.Context(), c.caller, c.tenant, int32(id))
	switch {
	case err != nil:
		return err
	case text == "":
		return errNoSchema
	case c.wantsBareSchema():
		return answerRaw(c, text)
	}
	return answer(c, http.StatusOK, struct {
		Schema string `json:"schema"`
	}{text})
}

func listVersions(c *call, versions []registry.Version) error {
	return answer(c, http.StatusOK, versions)
}

func listVersionNumbers(c *call, versions []registry.Version) error {
	numbers := make([]int, len(versions))
	for i, v := range versions {
		numbers[i] = v.Version
	}
	return answer(c, http.StatusOK, numbers)
}

func listSubjects(c *call, versions []registry.Version) error {
	names := []string{}
	for _, v := range versions {
		names = append(names, v.Subject)
	}
	slices.Sort(names)
	return answer(c, http.StatusOK, slices.Compact(names))
}

// showVersion takes one subject's versions, oldest first.
func showVersion(c *call, versions []registry.Version) error {
	wanted := c.r.PathValue("version")
	wantsLatest := wanted == "latest" || wanted == "-1"
	for _, v := range slices.Backward(versions) {
		if !wantsLatest && wanted != strconv.Itoa(v.Version) {
			continue
		}
		if c.wantsBareSchema() {
			return answerRaw(c, v.Schema)
		}
		return answer(c, http.StatusOK, v)
	}
	return errNoVersion
}

// lookUpSchema finds the version that has the body's schema: with the same text, or else with an equivalent one.
func lookUpSchema(c *call, versions []registry.Version) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	wanted := body.Get("schema").Str
	i := slices.IndexFunc(versions, func(v registry.Version) bool { return v.Schema == wanted })
	if i < 0 {
		i = slices.IndexFunc(versions, func(v registry.Version) bool { return avro.Alike(v.Schema, wanted) })
	}
	if i < 0 {
		return errNoSchema
	}
	return answer(c, http.StatusOK, versions[i])
}
