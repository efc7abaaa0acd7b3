package debezium

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/field"
)

// Config is a connector's properties.
type Config map[string]string

// Patch sets the members of a JSON object, which may be numbers and booleans too, and removes those that are null.
func (c Config) Patch(object gjson.Result) (Config, error) {
	if !object.IsObject() {
		return nil, errors.New("give the config as a JSON object of properties")
	}
	patched := Config{}
	maps.Copy(patched, c)
	for name, value := range object.ForEach {
		if patched[name.Str] = value.String(); value.Type == gjson.Null {
			delete(patched, name.Str)
		} else if value.Type == gjson.JSON {
			return nil, field.Invalid(name.Str, "give a string, and a list with commas")
		}
	}
	return patched, nil
}

// ParseConfig reads a properties file, a JSON object of properties, or one with the members name and config.
func ParseConfig(text string) (Config, error) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") {
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		file, err := loader.LoadBytes([]byte(strings.ReplaceAll(text, "\r\n", "\n"))) // it continues no line that ends in CRLF
		if err != nil {
			return nil, err
		}
		return file.Map(), nil
	}
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, errors.New("it is not JSON: " + err.Error())
	}
	whole := gjson.Parse(text)
	if !whole.Get("config").Exists() {
		return Config{}.Patch(whole)
	}
	return Config{"name": whole.Get("name").String()}.Patch(whole.Get("config"))
}

// Hidden stands for a secret. Given back, it keeps the one that the connector has.
const Hidden = "********"

var secretName = regexp.MustCompile(`(?i)password|secret|jaas|sslkey|token|ssl\..*key`)

// Redacted returns the config without its secrets.
func (c Config) Redacted() Config {
	redacted := maps.Clone(c)
	for name, value := range c {
		switch user, _, _ := strings.Cut(value, ":"); {
		case value == "":
		case strings.HasSuffix(name, "user.info"):
			redacted[name] = user + ":" + Hidden
		case name == "database.sslkey" && !strings.Contains(value, "-----BEGIN"): // a file's name
		case secretName.MatchString(name) && !strings.HasPrefix(name, "transforms."):
			redacted[name] = Hidden
		case strings.HasSuffix(name, ".url") && strings.Contains(value, "@"):
			first, _, _ := strings.Cut(value, ",")
			redacted[name] = connectors.WithoutPassword(first)
		}
	}
	return redacted
}
