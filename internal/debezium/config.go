package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Config is a connector's properties.
type Config map[string]string

func (c Config) has(name string) bool {
	_, set := c[name]
	return set
}

// Patch returns c with the members of a JSON object set, which may be numbers and booleans too. A null member removes
// its property. If c does not have that property and it is one that narrows what is sent, it is set to "" instead, so
// that Convert refuses it: a template has probably failed to fill it in.
func (c Config) Patch(object gjson.Result) (Config, error) {
	if !object.IsObject() {
		return nil, errors.New("give the config as a JSON object of properties")
	}
	patched := Config{}
	maps.Copy(patched, c)
	seen := map[string]bool{}
	for key, value := range object.ForEach {
		name := key.Str
		isRemovable := c.has(name) || !narrowing.MatchString(name)
		switch {
		case value.Type == gjson.JSON:
			return nil, field.Invalid(name, "give a string, and a list with commas")
		case seen[name] && narrowing.MatchString(name) && patched[name] != value.String():
			return nil, field.Invalid(name, "it is given twice, and the first would be lost: merge the two")
		case value.Type == gjson.Null && isRemovable:
			delete(patched, name)
		default:
			patched[name] = value.String()
		}
		seen[name] = true
	}
	return patched, nil
}

// ConfigOf returns the member config of a request to make a connector.
// It refuses a property that stands beside that member, where it would be ignored.
func ConfigOf(request gjson.Result) (gjson.Result, error) {
	for key := range request.ForEach {
		if strings.Contains(key.Str, ".") || key.Str == "transforms" {
			return gjson.Result{}, field.Invalid(key.Str, `move it into "config": it has no effect beside that`)
		}
	}
	return request.Get("config"), nil
}

// ParseConfig reads a properties file, a JSON object of properties, or one with the members name and config.
func ParseConfig(text string) (Config, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") {
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		// The loader would not continue a line whose backslash is followed by CRLF.
		file, err := loader.LoadBytes([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
		if err != nil {
			return nil, err
		}
		return file.Map(), nil
	}
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	whole := gjson.Parse(text)
	if !whole.Get("config").Exists() {
		return Config{}.Patch(whole)
	}
	object, err := ConfigOf(whole)
	if err != nil {
		return nil, err
	}
	return Config{"name": whole.Get("name").String()}.Patch(object)
}

// Hidden stands for a secret. Given back, it keeps the one that the connector has.
const Hidden = "********"

var secretName = regexp.MustCompile(`(?i)password|secret|jaas|sslkey|token|ssl\..*key`)

// Redacted returns the config without its secrets.
func (c Config) Redacted() Config {
	redacted := maps.Clone(c)
	for name, value := range c {
		switch {
		case value == "":
		case strings.HasSuffix(name, "user.info"):
			user, _, _ := strings.Cut(value, ":")
			redacted[name] = user + ":" + Hidden
		case name == "database.sslkey" && !strings.Contains(value, "-----BEGIN"):
			// This is a file's name, and no secret.
		case secretName.MatchString(name) && !strings.HasPrefix(name, "transforms."):
			redacted[name] = Hidden
		case strings.HasSuffix(name, ".url") && strings.Contains(value, "@"):
			first, _, _ := strings.Cut(value, ",")
			redacted[name] = connectors.WithoutPassword(first)
		}
	}
	return redacted
}
