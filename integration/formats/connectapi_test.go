package formats

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// requireConnectsAnswers sends one script to both, and compares the statuses and the outlines.
func requireConnectsAnswers(t *testing.T, worker *harness.KafkaConnect) {
	site := harness.NewSite(t)
	site.StartWorker()
	tenant, name := site.NewTenant(), "Shop_"+site.ID
	var answers [2][]string
	for side, url := range []string{worker.URL, tenant.ConnectURL()} {
		source := harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
		properties := harness.DebeziumConfig(source, name, "slot.name=shop", "publication.name=shop")
		config, one := string(harness.Must(json.Marshal(properties))(t)), "/connectors/"+name
		creation := fmt.Sprintf(`{"name":%q,"config":%s}`, name, config)
		validation := "/connector-plugins/PostgresConnector/config/validate"
		// A step whose method is a state waits for it.
		for _, step := range [][3]string{
			{"GET", "/"},
			{"GET", "/health"},
			{"GET", "/connector-plugins"},
			{"GET", "/connector-plugins/PostgresConnector/config"},
			{"PUT", validation, config},
			{"GET", one},
			{"GET", one + "/status"},
			{"PUT", one + "/pause"},
			{"DELETE", one},
			{"PATCH", one + "/config", "{}"},
			{"POST", "/connectors", strings.Replace(creation, `"database.hostname"`, `"database.host"`, 1)},
			{"POST", "/connectors", creation},
			{"POST", "/connectors", creation},
			{"RUNNING"},
			{"GET", "/connectors"},
			{"GET", one},
			{"GET", one + "/status"},
			{"GET", one + "/tasks"},
			{"GET", one + "/tasks/0/status"},
			{"GET", one + "/tasks/1/status"},
			{"GET", one + "/topics"},
			{"GET", one + "/offsets"},
			{"DELETE", one + "/offsets"},
			{"PUT", one + "/topics/reset"},
			{"PUT", one + "/config", strings.Replace(config, `"name":"`, `"name":"x`, 1)},
			{"PUT", one + "/config", config},
			{"PATCH", one + "/config", `{"heartbeat.interval.ms":"5000"}`},
			{"RUNNING"},
			{"POST", one + "/restart"},
			{"POST", one + "/restart?includeTasks=true&onlyFailed=true"},
			{"POST", one + "/tasks/0/restart"},
			{"RUNNING"},
			{"PUT", one + "/pause"},
			{"PAUSED"},
			{"PUT", one + "/resume"},
			{"RUNNING"},
			{"PUT", one + "/stop"},
			{"STOPPED"},
			{"GET", one + "/status"},
			{"DELETE", one + "/offsets"},
			{"DELETE", one},
			{"GET", one},
		} {
			if step[1] == "" {
				harness.Eventually(t, func() error {
					_, status := harness.AskConnect(t, "GET", url+one+"/status", "")
					_, offsets := harness.AskConnect(t, "GET", url+one+"/offsets", "")
					state := cmp.Or(gjson.Get(status, "tasks.0.state").Str, gjson.Get(status, "connector.state").Str)
					return harness.Unless(state == step[0] && gjson.Get(offsets, "offsets.0").Exists() &&
						(state != "RUNNING" || gjson.Get(status, "tasks.0").Exists()),
						"the status is %s, and the offsets %s", status, offsets)
				})
				continue
			}
			status, body := harness.AskConnect(t, step[0], url+step[1], step[2])
			answers[side] = append(answers[side],
				fmt.Sprint(step[0], " ", step[1], " ", status, " ", outline(gjson.Parse(body))))
		}
	}
	for i, want := range answers[0] {
		if got := answers[1][i]; got != want {
			t.Errorf("Kafka Connect: %s\n     Headgate: %s", want, got)
		}
	}
}

// outline gives the names and types in a JSON value, by an array's first element. It passes over a config, and what
// Kafka has added lately.
func outline(v gjson.Result) string {
	if v.IsArray() {
		return "[" + outline(v.Get("0")) + "]"
	}
	if !v.IsObject() {
		return strings.NewReplacer("True", "Bool", "False", "Bool").Replace(v.Type.String())
	}
	var members []string
	for name, member := range v.ForEach {
		switch name.Str {
		case "version", "trace":
		case "config", "offset", "default_value", "recommended_values", "dependents", "configs":
			members = append(members, name.Str)
		default:
			members = append(members, name.Str+":"+outline(member))
		}
	}
	return "{" + strings.Join(slices.Sorted(slices.Values(members)), " ") + "}"
}
