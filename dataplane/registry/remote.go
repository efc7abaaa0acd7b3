package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
)

// Remote is a server with Confluent's API.
type Remote struct {
	url    string
	client *http.Client

	mu sync.Mutex
	// ids is by a hash of subject and schema. An expanded payload brings its schema anew with each record.
	ids map[[sha256.Size]byte]int32
}

// At takes a URL, which may hold a user and a password. It does no I/O.
func At(address string, dial func(ctx context.Context, network, address string) (net.Conn, error)) *Remote {
	return &Remote{url: strings.TrimRight(address, "/"), ids: map[[sha256.Size]byte]int32{}, client: &http.Client{
		Transport: &http.Transport{DialContext: dial, MaxResponseHeaderBytes: 64 << 10}, Timeout: 10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// answer is whichever of these the server says.
type answer struct {
	Version
	Message           string `json:"message"`
	absent, forbidden bool
}

func (r *Remote) ask(ctx context.Context, method, path string, body []byte) (a answer, err error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, bytes.NewReader(body))
	if err != nil {
		return a, connectors.Block("format.registry is no URL. Correct it.")
	}
	request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	response, err := r.client.Do(request)
	if err != nil {
		return a, connectors.Retry("The schema registry at %s cannot be reached. Check that it is up, and at a public address or in a network that the operator has listed.", request.URL.Host).Because(err)
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, 4*MaxSchemaBytes)).Decode(&a)
	a.forbidden = response.StatusCode == http.StatusForbidden
	switch status := response.StatusCode; {
	case status == http.StatusNotFound && method == http.MethodGet:
		return answer{absent: true}, nil
	case status >= 500 || status == http.StatusTooManyRequests:
		return a, connectors.Retry("The schema registry answers with the status %d.", status)
	case status == http.StatusConflict:
		return a, connectors.Block("The schema registry finds a new schema incompatible, at %s: %.300q. Loosen that subject's compatibility, and the stream goes on.", path, a.Message)
	case status != http.StatusOK || err != nil:
		return a, connectors.Block("The schema registry answers %s with the status %d: %.300q. Check the address, user and password in format.registry.", path, status, a.Message)
	}
	return a, nil
}

// Check asks for something that only a registry has, and only with the right login.
func (r *Remote) Check(ctx context.Context) error {
	config, err := r.ask(ctx, http.MethodGet, "/config", nil)
	if config.forbidden { // a login may have the right to its subjects alone
		return nil
	}
	if config.absent {
		return connectors.Block("No schema registry answers at format.registry. Correct its path.")
	}
	return err
}

// Register implements Registry.
func (r *Remote) Register(ctx context.Context, subject, schema string) (id int32, err error) {
	const most = 10_000
	r.mu.Lock()
	defer r.mu.Unlock()
	hash := sha256.Sum256([]byte(subject + " " + schema))
	if id = r.ids[hash]; id == 0 {
		if id, err = r.register(ctx, subject, schema); len(r.ids) > most {
			clear(r.ids)
		}
	}
	if err == nil {
		r.ids[hash] = id
	}
	return id, err
}

// register has a key keep the id that it has had if only annotations differ, since the id decides its partition.
func (r *Remote) register(ctx context.Context, subject, schema string) (int32, error) {
	versions := "/subjects/" + url.PathEscape(subject) + "/versions"
	if strings.HasSuffix(subject, "-key") {
		if latest, err := r.ask(ctx, http.MethodGet, versions+"/latest", nil); err != nil || !latest.absent && avro.Alike(latest.Schema, schema) {
			return latest.ID, err
		}
	}
	body, _ := json.Marshal(struct {
		Schema string `json:"schema"`
	}{schema})
	added, err := r.ask(ctx, http.MethodPost, versions, body)
	if err == nil && added.ID <= 0 {
		err = connectors.Block("The schema registry gives no id. Check that format.registry leads to Confluent's API.")
	}
	return added.ID, err
}

// Schema implements Registry.
func (r *Remote) Schema(ctx context.Context, id int32) (string, error) {
	found, err := r.ask(ctx, http.MethodGet, fmt.Sprint("/schemas/ids/", id), nil)
	return found.Schema, err
}

// Close implements Registry.
func (r *Remote) Close() { r.client.CloseIdleConnections() }
