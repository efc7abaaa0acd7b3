package deploy

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// release is the chart, rendered, with what a cluster would hold for it.
type release struct {
	site *harness.Site
	// objects is by kind and name.
	objects      map[string]gjson.Result
	secret       map[string]string
	certificates string
}

func renderChart(t *testing.T, values ...string) map[string]gjson.Result {
	helm := harness.CondaProgram(t, "kubernetes-helm=4.2.0", "helm")
	args := []string{"../../deploy/helm/headgate", "--set", strings.Join(values, ",")}
	harness.Output(t, nil, helm, append([]string{"lint", "--strict"}, args...)...)
	objects := map[string]gjson.Result{}
	for text := range bytes.SplitSeq(harness.Output(t, nil, helm, append([]string{"template", "hg"}, args...)...),
		[]byte("\n---\n")) {
		var tree any
		if err := yaml.Unmarshal(text, &tree); err != nil {
			t.Fatal(err)
		}
		object := gjson.ParseBytes(harness.Must(json.Marshal(tree))(t))
		objects[object.Get("kind").Str+"/"+object.Get("metadata.name").Str] = object
	}
	return objects
}

// pod is a container as a plain process.
type pod struct {
	*harness.Process
	container gjson.Result
	ports     harness.Ports
}

func (r *release) start(object string, moved harness.Ports, more ...string) pod {
	container := r.objects[object].Get("spec.template.spec.containers.0")
	var args, env []string
	for _, arg := range container.Get("args").Array() {
		for _, mount := range container.Get("volumeMounts.#(readOnly==true)#.mountPath").Array() {
			arg.Str = strings.ReplaceAll(arg.Str, mount.Str+"/", r.certificates+"/")
		}
		args = append(args, arg.Str)
	}
	for _, variable := range container.Get("env").Array() {
		env = append(env, variable.Get("name").Str+"="+variable.Get("value").Str+
			r.secret[variable.Get("valueFrom.secretKeyRef.key").Str])
	}
	return pod{harness.Launch(r.site.TB, env, r.site.Program, append(moved.Apply(args...), more...)...), container, moved}
}

func (p pod) probe(name string) string {
	get := p.container.Get(name + "Probe.httpGet")
	return "http://" +
		p.ports.Of(p.container.Get(fmt.Sprintf("ports.#(name==%q).containerPort", get.Get("port").Str)).Raw) +
		get.Get("path").Str
}

func (r *release) startReady(object string) pod {
	p := r.start(object, harness.Ports{})
	for _, probe := range []string{"liveness", "startup", "readiness"} {
		p.AwaitAnswer(r.site.TB, p.probe(probe), http.StatusOK)
	}
	return p
}

func TestChartRunsOverTLSAndRestartsUnderLoadWithNothingLost(t *testing.T) {
	t.Parallel()
	site := harness.PlanSite(t, harness.Binary(t))
	source := harness.NewSource(t, harness.AuditedSchema)
	apiKey := secret.NewPassword()
	r := &release{
		site: site, certificates: harness.CertificateFolder(t),
		// With the line ends that a Secret has when it is made from files.
		secret: map[string]string{
			"database-url": site.ControlURL + "\n", "encryption-keys": site.EncryptionKey + "\n",
			"operator-key":   site.Key + "\n",
			"kafka-password": harness.Stack(t).Kafka.Password + "\n", "temporal-api-key": apiKey + "\n",
		},
		objects: renderChart(t, "certificates.api=a", "certificates.kafkaCA=b", "certificates.kafkaClient=c",
			"certificates.temporalCA=d", "certificates.temporalClient=e",
			"flags.kafka-brokers="+harness.NewSecureKafka(t, tls.RequireAndVerifyClientCert).Address,
			"flags.allow-networks={127.0.0.0/8,::1/128}", "worker.flags.buffer-memory=67108864",
			"server.flags.kafka-user="+localstack.KafkaAdmin, "server.flags.temporal-address="+
				harness.NewSecureTemporal(t, apiKey),
			"server.flags.temporal-task-queue="+site.ID, "server.flags.schedule-interval=87600h", "podMonitor.enabled=true"),
	}
	for _, name := range []string{
		"PodDisruptionBudget/hg-server", "PodDisruptionBudget/hg-worker", "Service/hg-server", "PodMonitor/hg-headgate",
	} {
		if !r.objects[name].Exists() {
			t.Errorf("there is no %s", name)
		}
	}
	worker := r.objects["Deployment/hg-worker"].Raw
	if strings.Contains(worker, "operator-key") || strings.Contains(worker, "kafka-password") {
		t.Error("a worker is given the server's secrets")
	}
	<-r.start("Job/hg-migrate", harness.Ports{}).Done()
	site.Control.Await(`SELECT count(*) = 0 FROM tenants`)

	// With wrong settings a pod never gets ready, and a worker takes no share.
	astray := r.start("Deployment/hg-server", harness.Ports{}, "--temporal-api-key=wrong")
	astray.AwaitAnswer(t, astray.probe("startup"), http.StatusServiceUnavailable, "temporal: ", "401")
	astray.Kill()
	astray = r.start("Deployment/hg-worker", harness.Ports{}, "--kafka-cert=", "--kafka-key=")
	astray.AwaitLog(t, "--kafka-tls")
	astray.AwaitAnswer(t, astray.probe("startup"), http.StatusServiceUnavailable, "kafka: ", "has yet to join")

	var server pod
	replaceServer := func() {
		old := server
		server = r.startReady("Deployment/hg-server")
		site.URL = "https://" + server.ports.Of("8080")
		site.Operator = client.New(site.URL, site.Key)
		if old.Process != nil {
			old.Terminate()
		}
	}
	replaceServer()
	workers := []pod{r.startReady("Deployment/hg-worker"), r.startReady("Deployment/hg-worker")}
	if joined := harness.Query[int](site.Control, `SELECT count(*) FROM workers`); joined != 2 {
		t.Errorf("%d workers have joined", joined)
	}
	astray.Kill()
	tenant := site.NewTenant()
	if tenant.Kafka.SecurityProtocol != tenants.OverTLS ||
		!strings.Contains(tenant.Kafka.Clients.Java, "security.protocol=SASL_SSL") {
		t.Errorf("the tenant is given %s", tenant.Kafka.SecurityProtocol)
	}
	c := tenant.CreateConnector(harness.SpecFor(source.URL, "t"))
	c.Await(connectors.Streaming)

	load := source.StartWorkload(300)
	replaceServer()
	for _, old := range workers {
		r.startReady("Deployment/hg-worker")
		load.AwaitMore(100)
		old.Terminate()
		source.AwaitConfirmed(c.Slot)
	}
	load.Stop()
	source.AwaitConfirmed(c.Slot)
	c.Await(connectors.Streaming)
	source.RequireExact(c.Records("t"))
}
