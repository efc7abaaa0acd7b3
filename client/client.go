// Package client is the Go client of Headgate's HTTP API.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Client is safe for concurrent use.
type Client struct{ url, key, ifMatch string }

// New takes the API's URL, like http://127.0.0.1:8080, and the operator's key or a tenant's.
func New(url, key string) *Client { return &Client{url: strings.TrimRight(url, "/"), key: key} }

// IfMatch returns a client whose changes and deletions apply only to the version of a resource that had this ETag.
// If the resource has been changed since, they fail with status 412. An empty ETag sets no condition.
func (c *Client) IfMatch(etag string) *Client {
	conditional := *c
	conditional.ifMatch = etag
	return &conditional
}

// Problem is the API's answer to a request that fails, after RFC 9457.
type Problem struct {
	Title  string            `json:"title"`
	Status int               `json:"status"`
	Detail string            `json:"detail"`
	Errors field.Errors      `json:"errors,omitempty" doc:"What is wrong, field by field."`
	Checks connectors.Checks `json:"checks,omitempty" doc:"The checks that a connector's spec failed."`
}

func (p *Problem) Error() string { return p.Detail }

// StatusOf returns the HTTP status of a Problem, or 0 for any other error.
func StatusOf(err error) int {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Status
	}
	return 0
}

// Page is one page of a list.
type Page[T any] struct {
	Items []T    `json:"items" nullable:"false"`
	Next  string `json:"next,omitempty" doc:"Pass it as after for the next page. Absent on the last."`
}

// noBody stands for the body of a request that has none.
var noBody *struct{}

// call tries again, a few times, when the API's rate limit refuses a request.
func call[Out, In any](ctx context.Context, c *Client, method, path string, in *In) (Out, error) {
	for try := 1; ; try++ {
		out, err := callOnce[Out](ctx, c, method, path, in)
		if StatusOf(err) != http.StatusTooManyRequests || try == 5 {
			return out, err
		}
		select {
		case <-ctx.Done():
			return out, err
		case <-time.After(time.Second):
		}
	}
}

func callOnce[Out, In any](ctx context.Context, c *Client, method, path string, in *In) (out Out, err error) {
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return out, err
		}
		body = bytes.NewReader(encoded)
	}
	answer, err := c.send(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	defer answer.Body.Close()
	if err := json.NewDecoder(answer.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("%s does not answer as Headgate would: %w", c.url, err)
	}
	if tagged, ok := any(&out).(interface{ SetEntityTag(etag string) }); ok {
		tagged.SetEntityTag(answer.Header.Get("ETag"))
	}
	return out, nil
}

// send returns an answer that is no Problem. The caller closes its body.
func (c *Client) send(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", "application/json")
	if c.ifMatch != "" {
		request.Header.Set("If-Match", c.ifMatch)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	problem := &Problem{Status: response.StatusCode, Detail: fmt.Sprintf("%s %s: %s", method, path, response.Status)}
	_ = json.NewDecoder(response.Body).Decode(problem) // a proxy's answer is no problem document
	return nil, problem
}

// all walks every page of a list. An error is the last thing that it yields.
func all[T any](ctx context.Context, c *Client, path string, filters ...string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after := ""; ; {
			query := strings.Join(append([]string{"after=" + url.QueryEscape(after)}, filters...), "&")
			page, err := call[Page[T]](ctx, c, http.MethodGet, path+"?"+query, noBody)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			after = page.Next
		}
	}
}

// whole reads a list that has one page.
func whole[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	page, err := call[Page[T]](ctx, c, http.MethodGet, path, noBody)
	return page.Items, err
}
