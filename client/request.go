package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// noBody stands for the body of a request that has none.
var noBody *struct{}

func get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, noBody)
}

func post[Out, In any](ctx context.Context, c *Client, path string, in *In) (Out, error) {
	return call[Out](ctx, c, http.MethodPost, path, in)
}

func remove[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodDelete, path, noBody)
}

// whenRateLimited is safe for every method, because a request that the rate limit refuses has had no effect.
var whenRateLimited = retry.Policy{
	Pause: time.Second,
	Tries: 5,
	If:    func(err error) bool { return StatusOf(err) == http.StatusTooManyRequests },
}

// call sends in as JSON, unless it is nil, and decodes the response.
func call[Out, In any](ctx context.Context, c *Client, method, path string, in *In) (Out, error) {
	var out Out
	err := whenRateLimited.Do(ctx, func() (err error) {
		out, err = callOnce[Out](ctx, c, method, path, in)
		return err
	})
	return out, err
}

// versioned is a resource that carries the ETag of its response.
type versioned interface{ SetEntityTag(etag string) }

func callOnce[Out, In any](ctx context.Context, c *Client, method, path string, in *In) (Out, error) {
	var out Out
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return out, fmt.Errorf("encode request: %w", err)
		}
		body = bytes.NewReader(encoded)
	}
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("%s does not answer as Headgate would: %w", c.url, err)
	}
	if resource, ok := any(&out).(versioned); ok {
		resource.SetEntityTag(response.Header.Get("ETag"))
	}
	return out, nil
}

// send returns a successful response, whose body the caller closes. Any other response becomes a Problem.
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
	// These values stand if the body is not a problem document, as when a proxy has answered.
	problem := &Problem{Status: response.StatusCode, Detail: fmt.Sprintf("%s %s: %s", method, path, response.Status)}
	_ = json.NewDecoder(response.Body).Decode(problem)
	return nil, problem
}

// listPages yields the items of every page of a list. Each filter is a query parameter, already escaped.
func listPages[T any](ctx context.Context, c *Client, path string, filters ...string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		after := ""
		for {
			query := append([]string{"after=" + url.QueryEscape(after)}, filters...)
			page, err := get[Page[T]](ctx, c, path+"?"+strings.Join(query, "&"))
			if err != nil {
				var none T
				yield(none, err)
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

// listOnePage reads a list that never has a second page.
func listOnePage[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	page, err := get[Page[T]](ctx, c, path)
	if err != nil {
		return nil, err
	}
	return page.Items, nil
}
