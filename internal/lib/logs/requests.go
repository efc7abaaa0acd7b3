package logs

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"

	"github.com/felixge/httpsnoop"

	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

const requestIDHeader = "X-Request-Id"

var plainID = regexp.MustCompile(`^[\w.-]{1,64}$`)

type requestIDKey struct{}

// RequestID returns the id of the request that ctx is for.
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// Requests gives each request an id, or keeps a proxy's, and logs its outcome.
// The query string is left out, because it can hold a sign-in code.
func Requests(log *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get(requestIDHeader)
		if !plainID.MatchString(id) {
			id = secret.NewID()
		}
		w.Header().Set(requestIDHeader, id)
		ctx := Begin(context.WithValue(r.Context(), requestIDKey{}, id))
		Note(ctx, "requestId", id)
		method := fmt.Sprintf("%.10s", r.Method)
		path := fmt.Sprintf("%.200s", r.URL.Path)
		answer := httpsnoop.CaptureMetrics(next, w, r.WithContext(ctx))

		// Pages and probes poll all the time, and a flood of refused requests must not fill the log.
		isSuccessfulRead := method == http.MethodGet && answer.Code < http.StatusBadRequest
		level := slog.LevelInfo
		if isSuccessfulRead || answer.Code == http.StatusTooManyRequests {
			level = slog.LevelDebug
		}
		log.Log(ctx, level, "request", "method", method, "path", path, "status", answer.Code,
			"seconds", answer.Duration.Seconds(), "from", r.RemoteAddr)
	})
}
