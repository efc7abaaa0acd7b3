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

// The refusals of Confluent's API.
var (
	noSubject = refusal{40401, "Subject not found."}
	noVersion = refusal{40402, "Version not found."}
	noSchema  = refusal{40403, "Schema not found."}
	readOnly  = refusal{42205, "This registry is read-only: connectors add their own schemas."}
)

func constant(text string) func(*call) error {
	return func(c *call) error { return answer(c, http.StatusOK, json.RawMessage(text)) }
}

func (s server) addRegistry() {
	s.handle(registryPath+"/", func(c *call) error {
		if c.Method != http.MethodGet {
			return readOnly
		}
		return refusal{http.StatusNotFound, "Headgate's registry has no such operation."}
	})
	for path, text := range map[string]string{"": "{}", "/schemas/types": `["AVRO"]`, "/config": `{"compatibilityLevel":"NONE"}`, "/config/{subject}": `{"compatibilityLevel":"NONE"}`, "/mode": `{"mode":"READONLY"}`} {
		s.handle("GET "+registryPath+path, constant(text))
	}
	s.handle("GET "+registryPath+"/schemas/ids/{id}", schemaByID)
	s.handle("GET "+registryPath+"/schemas/ids/{id}/schema", schemaByID)
	s.handle("GET "+registryPath+"/schemas", among(func(c *call, all []registry.Version) error { return answer(c, http.StatusOK, all) }))
	s.handle("GET "+registryPath+"/schemas/ids/{id}/versions", among(func(c *call, all []registry.Version) error { return answer(c, http.StatusOK, all) }))
	s.handle("GET "+registryPath+"/subjects", among(subjects))
	s.handle("GET "+registryPath+"/schemas/ids/{id}/subjects", among(subjects))
	s.handle("GET "+registryPath+"/subjects/{subject}/versions", among(func(c *call, all []registry.Version) error {
		numbers := make([]int, len(all))
		for i, v := range all {
			numbers[i] = v.Version
		}
		return answer(c, http.StatusOK, numbers)
	}))
	s.handle("GET "+registryPath+"/subjects/{subject}/versions/{version}", among(version))
	s.handle("GET "+registryPath+"/subjects/{subject}/versions/{version}/schema", among(version))
	s.handle("POST "+registryPath+"/subjects/{subject}", among(lookUp))
}

// among adapts a use of the versions that have the path's subject or id, if it has either.
func among(use func(*call, []registry.Version) error) func(*call) error {
	return func(c *call) error {
		all, err := c.service.Schemas(c.Context(), c.caller, c.tenant)
		subject, id, chosen := c.PathValue("subject"), c.PathValue("id"), []registry.Version{}
		for _, v := range all {
			if (subject == "" || v.Subject == subject) && (id == "" || strconv.Itoa(int(v.ID)) == id) {
				chosen = append(chosen, v)
			}
		}
		switch {
		case err != nil:
			return err
		case len(chosen) == 0 && subject != "":
			return noSubject
		case len(chosen) == 0 && id != "":
			return noSchema
		}
		return use(c, chosen)
	}
}

func (c *call) wantsBareSchema() bool { return strings.HasSuffix(c.Pattern, "/schema") }

func schemaByID(c *call) error {
	id, _ := strconv.ParseInt(c.PathValue("id"), 10, 32)
	text, err := c.service.Schema(c.Context(), c.caller, c.tenant, int32(id))
	switch {
	case err != nil:
		return err
	case text == "":
		return noSchema
	case c.wantsBareSchema():
		return constant(text)(c)
	}
	return answer(c, http.StatusOK, struct {
		Schema string `json:"schema"`
	}{text})
}

func subjects(c *call, all []registry.Version) error {
	names := []string{}
	for _, v := range all {
		names = append(names, v.Subject)
	}
	slices.Sort(names)
	return answer(c, http.StatusOK, slices.Compact(names))
}

func version(c *call, all []registry.Version) error {
	wanted := c.PathValue("version")
	for _, v := range slices.Backward(all) {
		switch {
		case wanted != "latest" && wanted != "-1" && wanted != strconv.Itoa(v.Version):
		case c.wantsBareSchema():
			return constant(v.Schema)(c)
		default:
			return answer(c, http.StatusOK, v)
		}
	}
	return noVersion
}

func lookUp(c *call, all []registry.Version) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	wanted := body.Get("schema").Str
	i := slices.IndexFunc(all, func(v registry.Version) bool { return v.Schema == wanted })
	if i < 0 {
		i = slices.IndexFunc(all, func(v registry.Version) bool { return avro.Alike(v.Schema, wanted) })
	}
	if i < 0 {
		return noSchema
	}
	return answer(c, http.StatusOK, all[i])
}
