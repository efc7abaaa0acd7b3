package harness

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/headgate-cdc/headgate/web"
)

// ConsoleRequest is one that a browser might make, of a server behind a proxy that ends TLS.
type ConsoleRequest struct {
	Method, Path, Origin, Form string
	Cookie                     *http.Cookie
}

// ConsoleAnswer is the response to a ConsoleRequest. A redirect is not followed.
type ConsoleAnswer struct {
	Status int
	Header http.Header
	Body   string
}

const consoleOrigin = "https://headgate.example.com"

// AskConsole sends one request to the console, without a browser.
func (s *Site) AskConsole(r ConsoleRequest) ConsoleAnswer {
	s.TB.Helper()
	request := Must(http.NewRequestWithContext(s.TB.Context(), r.Method, s.URL+web.Root+r.Path,
		strings.NewReader(r.Form)))(s.TB)
	request.Host = "headgate.example.com"
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Origin", cmp.Or(r.Origin, consoleOrigin))
	if r.Cookie != nil {
		request.AddCookie(r.Cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	Check(s.TB, err)
	defer response.Body.Close()
	return ConsoleAnswer{response.StatusCode, response.Header, string(Must(io.ReadAll(response.Body))(s.TB))}
}

// ConsoleSession signs in with a key, and returns the session's cookie.
func (s *Site) ConsoleSession(key string) *http.Cookie {
	s.TB.Helper()
	cookie := Must(http.ParseSetCookie(s.AskConsole(ConsoleRequest{
		Method: "POST", Path: "/signin", Form: "key=" + key,
	}).Header.Get("Set-Cookie")))(s.TB)
	s.Secrets = append(s.Secrets, cookie.Value)
	return cookie
}
