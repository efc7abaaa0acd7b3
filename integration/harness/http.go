package harness

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
)

// Get requests a URL. If there is no answer, status is 0 and body is the error.
func Get(tb testing.TB, url string) (status int, body string) {
	response, err := http.DefaultClient.Do(Must(http.NewRequestWithContext(tb.Context(), http.MethodGet, url, nil))(tb))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// TryRequest sends a request as curl would.
func (s *Site) TryRequest(method, path, key, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(s.TB.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if kind := response.Header.Get("Content-Type"); response.StatusCode >= 400 && kind != "application/problem+json" {
		err = fmt.Errorf("%s %s failed with a body of type %q", method, path, kind)
	}
	return response.StatusCode, string(text), err
}

// Request is TryRequest that ends the test on an error.
func (s *Site) Request(method, path, key, body string) (int, string) {
	s.TB.Helper()
	status, answer, err := s.TryRequest(method, path, key, body)
	Check(s.TB, err)
	return status, answer
}

// RequireProblem checks that err is an answer of the API with a status, whose text holds all of words.
func RequireProblem(tb testing.TB, err error, status int, words ...string) {
	tb.Helper()
	if client.StatusOf(err) != status || !ContainsAll(err.Error(), words...) {
		tb.Fatalf("got %d %v, want %d %q", client.StatusOf(err), err, status, words)
	}
}
