package webhook

import (
	"testing"
)

// The signature is openssl's: printf '%s' 'msg_7.1700000000.{}' | openssl dgst -sha256 -hmac key -binary | base64
func TestSignatureCoversIDTimeAndBody(t *testing.T) {
	target := Target{Key: []byte("key")}
	if got := target.sign("msg_7", "1700000000", []byte("{}")); got != "v1,lVSdux1N8UVplFqxz2MXYR93fVG4IGRp0w6XY5AowkA=" || target.Secret() != "whsec_a2V5" {
		t.Errorf("got %s for %s", got, target.Secret())
	}
}
