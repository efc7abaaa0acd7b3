package api

import (
	"github.com/headgate-cdc/headgate/controlplane"
)

// Conditional is the part of a request that makes it depend on the version of a resource.
type Conditional struct {
	IfMatch controlplane.Precondition `header:"If-Match" doc:"The ETag of the version that was read. The answer is 412 if the resource has another by now."`
}

type tagged interface{ EntityTag() string }

type taggedAnswer[T tagged] struct {
	ETag string `header:"ETag" doc:"Send it as If-Match with a change."`
	Body T
}

// handleTagged is handle for a resource that has an ETag, which it sends as a header too.
func handleTagged[In any, Out tagged](s *server, r route, use handler[In, Out]) {
	register(s, r, use, func(out Out) *taggedAnswer[Out] { return &taggedAnswer[Out]{ETag: out.EntityTag(), Body: out} })
}
