package harness

import (
	"fmt"
	"regexp"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

// Ports puts a deployment's addresses on loopback. Each of its ports gets a free one, unless it has been given one.
type Ports map[string]string

var hostAndPort = regexp.MustCompile(`\b[a-z0-9.]+:(5432|7233|8080|8443|909\d|946\d)\b`)

// Of returns the loopback address that stands for a port.
func (p Ports) Of(port string) string {
	if p[port] == "" {
		p[port] = FreeAddress()
	}
	return p[port]
}

// Apply replaces each of the deployment's addresses in texts.
func (p Ports) Apply(texts ...string) (moved []string) {
	for _, text := range texts {
		moved = append(moved, hostAndPort.ReplaceAllStringFunc(text,
			func(address string) string { return p.Of(address[len(address)-4:]) }))
	}
	return moved
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() string { return fmt.Sprint("127.0.0.1:", localstack.FreePort()) }
