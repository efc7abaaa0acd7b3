package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
)

const (
	maxHeaderBytes = 64 << 10
	maxReplyBytes  = 4 * MaxSchemaBytes
	maxCachedIDs   = 10_000
)

// Remote is a registry on a server with Confluent's API.
//
// A tenant chooses the server, so the client trusts it with nothing: it connects only through the given DialFunc,
// uses no proxy, follows no redirect, and bounds the size and duration of each reply.
type Remote struct {
	url    string
	client *http.Client

	mu sync.Mutex
	// ids caches ids by a hash of subject and schema. Without it, an outbox with expanded JSON payloads would cause
	// a request for each record, because each payload has a schema inferred for it alone.
	ids map[[sha256.Size]byte]int32
}

// At returns the registry at a URL, which may hold a user and a password. It does no I/O.
func At(address string, dial DialFunc) *Remote {
	client := &http.Client{
		Transport:     &http.Transport{DialContext: dial, MaxResponseHeaderBytes: maxHeaderBytes},
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Remote{url: strings.TrimRight(address, "/"), client: client, ids: map[[sha256.Size]byte]int32{}}
}

// Check makes a request that only a registry answers, and only with the right login.
func (r *Remote) Check(ctx context.Context) error {
	config, err := r.request(ctx, http.MethodGet, "/config", nil)
	switch config.status {
	case http.StatusForbidden: // A valid login may have rights to its own subjects only.
		return nil
	case http.StatusNotFound:
		return connectors.Block("No schema registry answers at format.registry. Correct its path.")
	default:
		return err
	}
}

// Register implements Registry.
func (r *Remote) Register(ctx context.Context, subject, schema string) (int32, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hash := sha256.Sum256([]byte(subject + " " + schema))
	if id := r.ids[hash]; id != 0 {
		return id, nil
	}
	id, err := r.register(ctx, subject, schema)
	if err != nil {
		return 0, err
	}
	if len(r.ids) > maxCachedIDs {
		clear(r.ids)
	}
	r.ids[hash] = id
	return id, nil
}

func (r *Remote) register(ctx context.Context, subject, schema string) (int32, error) {
	versions := "/subjects/" + url.PathEscape(subject) + "/versions"
	// The id is part of a key's bytes, and so decides its partition. A key therefore keeps its id if the schema
	// differs only in annotations.
	if strings.HasSuffix(subject, "-key") {
		latest, err := r.request(ctx, http.MethodGet, versions+"/latest", nil)
		if err != nil {
			return 0, err
		}
		if avro.Alike(latest.Schema, schema) {
			return latest.ID, nil
		}
	}
	body, err := json.Marshal(struct {
		Schema string `json:"schema"`
	}{schema})
	if err != nil {
		return 0, fmt.Errorf("encode schema: %w", err)
	}
	added, err := r.request(ctx, http.MethodPost, versions, body)
	if err != nil {
		return 0, err
	}
	if added.ID <= 0 {
		return 0, connectors.Block("The schema registry gives no id. Check that format.registry leads to Confluent's API.")
	}
	return added.ID, nil
}

// Schema implements Registry.
func (r *Remote) Schema(ctx context.Context, id int32) (string, error) {
	found, err := r.request(ctx, http.MethodGet, fmt.Sprint("/schemas/ids/", id), nil)
	if err != nil {
		return "", err
	}
	return found.Schema, nil
}

// Close implements Registry.
func (r *Remote) Close() { r.client.CloseIdleConnections() }

// reply has the fields of all the replies that Remote reads.
type reply struct {
	Version
	Message string `json:"message"`
	status  int
}

// request sets the reply's status even if it returns an error. A GET that finds nothing gives an empty reply.
func (r *Remote) request(ctx context.Context, method, path string, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, bytes.NewReader(body))
	if err != nil { // The error is left out, because it would quote the password.
		return reply{}, connectors.Block("format.registry is not a URL. Correct it.")
	}
	request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	response, err := r.client.Do(request)
	if err != nil {
		return reply{}, connectors.Retry("The schema registry at %s cannot be reached. Check that it is up, "+
			"and at a public address or in a network that the operator has listed.", request.URL.Host).Because(err)
	}
	defer response.Body.Close()

	answer := reply{status: response.StatusCode}
	if answer.status == http.StatusNotFound && method == http.MethodGet {
		return answer, nil
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&answer)
	if err != nil || answer.status != http.StatusOK {
		return answer, answer.explain(path)
	}
	return answer, nil
}

// explain returns the error for a reply that is a refusal, or cannot be read.
func (r reply) explain(path string) error {
	switch {
	case r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests:
		return connectors.Retry("The schema registry answers with the status %d.", r.status)
	case r.status == http.StatusConflict:
		return connectors.Block("The schema registry finds a new schema incompatible, at %s: %.300q. "+
			"Loosen that subject's compatibility, and the stream goes on.", path, r.Message)
	default:
		return connectors.Block("The schema registry answers %s with the status %d: %.300q. "+
			"Check the address, user and password in format.registry.", path, r.status, r.Message)
	}
}
