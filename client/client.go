// Package client is the Go client of Headgate's HTTP API.
//
// A request that the API refuses returns a *Problem. One that the rate limit refuses is tried again a few times.
// Methods that return an iterator fetch one page at a time, and yield an error as their last element.
package client

import (
	"errors"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Client calls the API with one key. It is safe for concurrent use.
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

// Problem is the API's answer to a request that fails, in the form of RFC 9457.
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
