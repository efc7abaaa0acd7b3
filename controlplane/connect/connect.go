// Package connect serves, for each tenant, two APIs that Kafka's tools know: Kafka Connect's, and a schema registry's.
package connect

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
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

// Handler serves both APIs, and passes any other request on to next.
func Handler(service *controlplane.Service, next http.Handler) http.Handler {
	s := server{service: service, mux: http.NewServeMux()}
	s.addCluster()
	s.addConnectors()
	s.addLifecycle()
	s.addOffsets()
	s.addPlugins()
	s.addRegistry()
	// A browser remembers a Basic password, and would send it with a request that any other site makes.
	guarded := http.NewCrossOriginProtection().Handler(s.mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isOwnPath(r.URL.Path) {
			next.ServeHTTP(w, r)
			return
		}
		r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
		r.URL.RawPath = strings.TrimSuffix(r.URL.RawPath, "/")
		guarded.ServeHTTP(w, r)
	})
}

// isOwnPath reports whether a path is at or under connectPath or registryPath.
func isOwnPath(path string) bool {
	rest, underTenants := strings.CutPrefix(path, "/v1/tenants/")
	_, rest, _ = strings.Cut(rest, "/")
	api, _, _ := strings.Cut(rest, "/")
	return underTenants && (api == "connect" || api == "registry")
}

// call is one request, by a caller who may read its tenant.
type call struct {
	// class is that of the connector which the request is about, once that is known. It decides how faults are worded.
	class   debezium.Class
	r       *http.Request
	w       http.ResponseWriter
	service *controlplane.Service
	caller  controlplane.Caller
	tenant  string
}

// handler answers a call, or returns an error for which an answer is still to be written.
type handler func(*call) error

func (s server) handle(pattern string, use handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := &call{r: r, w: w, service: s.service, tenant: r.PathValue("tenant")}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := c.authenticate(); err != nil {
			c.fail(err)
			return
		}
		if err := use(c); err != nil {
			c.fail(err)
		}
	})
}

// authenticate finds the caller, and makes sure that the tenant exists and that the caller may read it.
func (c *call) authenticate() error {
	clientAddress, _, _ := net.SplitHostPort(c.r.RemoteAddr)
	caller, err := c.service.Auth.Authenticate(c.r.Context(), apiKeyOf(c.r), clientAddress)
	if err != nil {
		return err
	}
	c.caller = caller
	_, err = c.service.Tenants.Get(c.r.Context(), caller, c.tenant)
	return err
}

// apiKeyOf returns the Bearer token, or the Basic password of any user, since many tools can send only that.
func apiKeyOf(r *http.Request) string {
	if _, password, isBasic := r.BasicAuth(); isBasic {
		return strings.TrimSpace(password)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// body reads the request's JSON.
func (c *call) body() (gjson.Result, error) {
	text, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBodyBytes))
	if err != nil {
		return gjson.Result{}, refusal{http.StatusRequestEntityTooLarge, "The body is over the limit of 1 MiB."}
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !json.Valid(text) || !utf8.Valid(text) {
		return gjson.Result{}, refusal{http.StatusBadRequest, "Send the body as JSON."}
	}
	return gjson.ParseBytes(text), nil
}

// answer writes a JSON body. It always returns nil, so that a handler can end with it.
func answer[T any](c *call, status int, body T) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(body) // It fails only if the client has gone.
	return nil
}

// answerEmpty is answer without a body.
func answerEmpty(c *call, status int) error {
	c.w.WriteHeader(status)
	return nil
}
