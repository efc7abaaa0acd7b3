package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// SelfSigned returns a certificate for name and 127.0.0.1, and its key, as PEM.
func SelfSigned(name string) (certificate, key string) {
	private, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true,
		BasicConstraintsValid: true,
		NotBefore:             time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	packed, packErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, packErr); err != nil {
		panic(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: packed}))
}

// The tests' own HTTP client trusts siteCert, which serves as every service's and client's.
var siteCert, siteKey = SelfSigned("headgate")

func sitePool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(siteCert))
	return pool
}

// CertificateFolder returns a folder with the files that a Kubernetes Secret for TLS would have.
func CertificateFolder(tb testing.TB) string {
	dir := tb.TempDir()
	for name, text := range map[string]string{"ca.crt": siteCert, "tls.crt": siteCert, "tls.key": siteKey} {
		Check(tb, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func serviceTLS(tb testing.TB, clients tls.ClientAuthType) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{Must(tls.X509KeyPair([]byte(siteCert), []byte(siteKey)))(tb)}, ClientCAs: sitePool(),
		ClientAuth: clients,
	}
}

// NewSecureKafka returns a proxy in front of the shared broker that needs TLS.
func NewSecureKafka(tb testing.TB, clients tls.ClientAuthType) *KafkaProxy {
	return newKafkaProxyOn(tb, Must(tls.Listen("tcp", "127.0.0.1:0", serviceTLS(tb, clients)))(tb))
}

// NewSecureTemporal returns the address of a front for Temporal that needs a client certificate and an API key. The
// development server has neither.
func NewSecureTemporal(tb testing.TB, apiKey string) string {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: Stack(tb).Temporal.Address()})
	proxy.Transport = transport
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	// An error is one frame of headers, which a flush would split from the end of its stream.
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Header.Get("Grpc-Status") != "" {
			r.ContentLength = 0
		}
		return nil
	}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+apiKey {
			proxy.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	front.EnableHTTP2, front.TLS = true, serviceTLS(tb, tls.RequireAndVerifyClientCert)
	front.StartTLS()
	tb.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
		transport.CloseIdleConnections()
	})
	return front.Listener.Addr().String()
}
