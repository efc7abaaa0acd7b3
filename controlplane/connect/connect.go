// Package connect speaks the two APIs that Kafka's tools know, for each tenant: Kafka Connect's, and a schema registry's.
package connect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

const (
	connectPath  = "/v1/tenants/{tenant}/connect"
	registryPath = "/v1/tenants/{tenant}/registry"
	maxBodyBytes = 1 << 20
)

type server struct {
	service *controlplane.Service
	mux     *http.ServeMux
}

// Handler passes any other request on to next.
func Handler(service *controlplane.Service, next http.Handler) http.Handler {
	s := server{service, http.NewServeMux()}
	s.addConnectors()
	s.addLifecycle()
	s.addPlugins()
	s.addRegistry()
	// A browser keeps a Basic password, and would send it along for any site.
	guarded := http.NewCrossOriginProtection().Handler(s.mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if steps := strings.SplitN(r.URL.Path, "/", 6); len(steps) < 5 || steps[1]+steps[2] != "v1tenants" || steps[4] != "connect" && steps[4] != "registry" {
			next.ServeHTTP(w, r)
			return
		}
		r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
		guarded.ServeHTTP(w, r)
	})
}

// call is one request, by a caller who may read its tenant.
type call struct {
	*http.Request
	w       http.ResponseWriter
	service *controlplane.Service
	caller  controlplane.Caller
	tenant  string
}

func (s server) handle(pattern string, use func(*call) error) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := &call{Request: r, w: w, service: s.service, tenant: r.PathValue("tenant")}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := c.authenticate()
		if err == nil {
			err = use(c)
		}
		if err != nil {
			c.fail(err)
		}
	})
}

func (c *call) authenticate() (err error) {
	_, key, basic := c.BasicAuth()
	if scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
		key = token
	}
	from, _, _ := net.SplitHostPort(c.RemoteAddr)
	if c.caller, err = c.service.Authenticate(c.Context(), strings.TrimSpace(key), from); err == nil {
		_, err = c.service.Tenant(c.Context(), c.caller, c.tenant)
	}
	return err
}

func (c *call) body() (gjson.Result, error) {
	text, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxBodyBytes))
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); err != nil {
		return gjson.Result{}, refusal{http.StatusRequestEntityTooLarge, "The body is over the limit of 1 MiB."}
	}
	if !json.Valid(text) || !utf8.Valid(text) {
		return gjson.Result{}, refusal{http.StatusBadRequest, "Send the body as JSON."}
	}
	return gjson.ParseBytes(text), nil
}

func answer[T any](c *call, status int, body T) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(body) // the client has gone
	return nil
}

func (c *call) done(status int, err error) error {
	if err == nil {
		c.w.WriteHeader(status)
	}
	return err
}

// refusal is the body of a failure. A registry's Code has two more digits after the status.
type refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (r refusal) Error() string { return r.Message }

func (c *call) fail(err error) {
	r, _ := errors.AsType[refusal](err)
	if faults := faultsOf(err); faults != nil {
		r = refusal{http.StatusBadRequest, fmt.Sprintf("Connector configuration is invalid and contains the following %d error(s):", len(faults))}
		for _, fault := range faults[:min(len(faults), controlplane.MostFaults)] {
			r.Message += "\n" + field.Errors{fault}.Error()
		}
	} else if r.Code == 0 {
		failure := c.service.Explain(c.Context(), err)
		r = refusal{failure.Status, failure.Message}
	}
	status := r.Code
	if status > 999 {
		status /= 100
	}
	if status == http.StatusTooManyRequests {
		c.w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusUnauthorized {
		c.w.Header().Set("Www-Authenticate", `Basic realm="Headgate"`)
		r.Message += " It may also be given as the password of any user."
	}
	_ = answer(c, status, r)
}

// faultsOf returns what is wrong with a config, or nil if err is about something else.
func faultsOf(err error) field.Errors {
	faults, _ := errors.AsType[field.Errors](err)
	if preflight, ok := errors.AsType[*controlplane.PreflightError](err); ok {
		for _, check := range preflight.Failed {
			property := cmp.Or(map[string]string{"tables": "table.include.list", "publication": "publication.name", "takeover": "slot.name", "topics": "topic.prefix", "registry": "value.converter.schema.registry.url"}[check.Name], "database.hostname")
			faults.Add(property, "%s", connectors.Checks{check})
		}
	}
	for i := range faults {
		faults[i].Message = asProperties.Replace(faults[i].Message)
	}
	return faults
}

// asProperties rewords what is said of a spec, for those who have given a config.
var asProperties = strings.NewReplacer(
	"add ?sslmode=", "add database.sslmode=", "source.url", "the config", "source.tls.ca", "database.sslrootcert", "source.slot", "slot.name",
	"source.publication", "publication.name", "source.offset", "the offset", "format.registry", "schema.registry.url",
)
