package integration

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
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// release is the chart, rendered, with what a cluster would hold for it.
type release struct {
	site *site
	// objects is by kind and name.
	objects      map[string]gjson.Result
	secret       map[string]string
	certificates string
}

func renderChart(t *testing.T, values ...string) map[string]gjson.Result {
	helm, args := tool(t, "kubernetes-helm=4.2.0", "helm"), []string{"../deploy/helm/headgate", "--set", strings.Join(values, ",")}
	output(t, nil, helm, append([]string{"lint", "--strict"}, args...)...)
	objects := map[string]gjson.Result{}
	for text := range bytes.SplitSeq(output(t, nil, helm, append([]string{"template", "hg"}, args...)...), []byte("\n---\n")) {
		var tree any
		if err := yaml.Unmarshal(text, &tree); err != nil {
			t.Fatal(err)
		}
		object := gjson.ParseBytes(must(json.Marshal(tree))(t))
		objects[object.Get("kind").Str+"/"+object.Get("metadata.name").Str] = object
	}
	return objects
}

// pod is a container as a plain process.
type pod struct {
	*process
	container gjson.Result
	ports     ports
}

func (r *release) start(object string, moved ports, more ...string) pod {
	container := r.objects[object].Get("spec.template.spec.containers.0")
	var args, env []string
	for _, arg := range container.Get("args").Array() {
		for _, mount := range container.Get("volumeMounts.#(readOnly==true)#.mountPath").Array() {
			arg.Str = strings.ReplaceAll(arg.Str, mount.Str+"/", r.certificates+"/")
		}
		args = append(args, arg.Str)
	}
	for _, variable := range container.Get("env").Array() {
		env = append(env, variable.Get("name").Str+"="+variable.Get("value").Str+r.secret[variable.Get("valueFrom.secretKeyRef.key").Str])
	}
	return pod{launch(r.site.tb, env, r.site.program, append(moved.apply(args...), more...)...), container, moved}
}

func (p pod) probe(name string) string {
	get := p.container.Get(name + "Probe.httpGet")
	return "http://" + p.ports.of(p.container.Get(fmt.Sprintf("ports.#(name==%q).containerPort", get.Get("port").Str)).Raw) + get.Get("path").Str
}

func (r *release) startReady(object string) pod {
	p := r.start(object, ports{})
	for _, probe := range []string{"liveness", "startup", "readiness"} {
		p.awaitAnswer(r.site.tb, p.probe(probe), http.StatusOK)
	}
	return p
}

func TestChartRunsOverTLSAndRestartsUnderLoadWithNothingLost(t *testing.T) {
	t.Parallel()
	site, source, apiKey := planSite(t, must(binary())(t)), newSource(t, ledgerSchema), secret.NewPassword()
	r := &release{
		site: site, certificates: certificateFolder(t),
		// With the line ends that a Secret has when it is made from files.
		secret: map[string]string{
			"database-url": site.controlURL + "\n", "encryption-keys": site.encryptionKey + "\n", "operator-key": site.key + "\n",
			"kafka-password": stack.Kafka.Password + "\n", "temporal-api-key": apiKey + "\n",
		},
		objects: renderChart(t, "certificates.api=a", "certificates.kafkaCA=b", "certificates.kafkaClient=c", "certificates.temporalCA=d", "certificates.temporalClient=e",
			"flags.kafka-brokers="+newSecureKafka(t, tls.RequireAndVerifyClientCert).address, "flags.allow-networks={127.0.0.0/8,::1/128}", "worker.flags.buffer-memory=67108864",
			"server.flags.kafka-user="+localstack.KafkaAdmin, "server.flags.temporal-address="+newSecureTemporal(t, apiKey),
			"server.flags.temporal-task-queue="+site.id, "server.flags.schedule-interval=87600h", "podMonitor.enabled=true"),
	}
	for _, name := range []string{"PodDisruptionBudget/hg-server", "PodDisruptionBudget/hg-worker", "Service/hg-server", "PodMonitor/hg-headgate"} {
		if !r.objects[name].Exists() {
			t.Errorf("there is no %s", name)
		}
	}
	if worker := r.objects["Deployment/hg-worker"].Raw; strings.Contains(worker, "operator-key") || strings.Contains(worker, "kafka-password") {
		t.Error("a worker is given the server's secrets")
	}
	<-r.start("Job/hg-migrate", ports{}).Done()
	site.control.await(`SELECT count(*) = 0 FROM tenants`)

	// With wrong settings a pod never gets ready, and a worker takes no share.
	astray := r.start("Deployment/hg-server", ports{}, "--temporal-api-key=wrong")
	astray.awaitAnswer(t, astray.probe("startup"), http.StatusServiceUnavailable, "temporal: ", "401")
	astray.kill()
	astray = r.start("Deployment/hg-worker", ports{}, "--kafka-cert=", "--kafka-key=")
	astray.awaitLog(t, "--kafka-tls")
	astray.awaitAnswer(t, astray.probe("startup"), http.StatusServiceUnavailable, "kafka: ", "has yet to join")

	var server pod
	replaceServer := func() {
		old := server
		server = r.startReady("Deployment/hg-server")
		site.url = "https://" + server.ports.of("8080")
		if site.operator = client.New(site.url, site.key); old.process != nil {
			old.stop()
		}
	}
	replaceServer()
	workers := []pod{r.startReady("Deployment/hg-worker"), r.startReady("Deployment/hg-worker")}
	if joined := query[int](site.control, `SELECT count(*) FROM workers`); joined != 2 {
		t.Errorf("%d workers have joined", joined)
	}
	astray.kill()
	tenant := site.newTenant()
	if tenant.Kafka.SecurityProtocol != tenants.OverTLS || !strings.Contains(tenant.Kafka.Clients.Java, "security.protocol=SASL_SSL") {
		t.Errorf("the tenant is given %s", tenant.Kafka.SecurityProtocol)
	}
	c := tenant.connect(specFor(source.url, "t"))
	c.await(connectors.Streaming)

	load := source.startWorkload(300)
	replaceServer()
	for _, old := range workers {
		r.startReady("Deployment/hg-worker")
		load.awaitMore(100)
		old.stop()
		source.awaitConfirmed(c.slot)
	}
	load.stop()
	source.awaitConfirmed(c.slot)
	c.await(connectors.Streaming)
	source.requireExact(c.records("t"))
}
