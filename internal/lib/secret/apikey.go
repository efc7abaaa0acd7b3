package secret

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"
)

// NewAPIKey returns a random API key. Its prefix lets secret scanners recognise it.
func NewAPIKey() string { return "hg_" + rand.Text() + rand.Text() }

// HashAPIKey returns the form in which a key is stored. Keys are random, so a fast hash is enough.
func HashAPIKey(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

// NewPassword returns a random password that needs no quoting in a shell or a JAAS line.
func NewPassword() string { return rand.Text() }

// NewID returns 80 random bits as 16 characters that are legal in the names of slots, topics and users.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }
