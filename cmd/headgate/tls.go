package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/time/rate"

	"github.com/headgate-cdc/headgate/connectors"
)

// tlsSwitch is a flag that is on by default for any address but loopback.
type tlsSwitch struct {
	on   bool
	flag *pflag.Flag
}

func (s *tlsSwitch) addFlag(flags *pflag.FlagSet, name, usage string) {
	flags.BoolVar(&s.on, name, false, usage)
	s.flag = flags.Lookup(name)
}

// wanted reports whether TLS is to be used with the addresses. implied says that another flag has been given which
// makes sense only with TLS.
func (s *tlsSwitch) wanted(implied bool, addresses ...string) (bool, error) {
	if s.flag == nil || !s.flag.Changed {
		isRemote := func(address string) bool { return !connectors.IsLoopback(address) }
		return implied || slices.ContainsFunc(addresses, isRemote), nil
	}
	if implied && !s.on {
		return false, fmt.Errorf("--%s=false goes with no certificate: leave out one or the other", s.flag.Name)
	}
	return s.on, nil
}

// clientTLS is the flags that say how to reach one service over TLS.
type clientTLS struct {
	enabled tlsSwitch
	prefix  string
	files   struct{ ca, cert, key, serverName string }
}

func (c *clientTLS) addFlags(flags *pflag.FlagSet, prefix, service string) {
	c.prefix = prefix
	c.enabled.addFlag(flags, prefix+"-tls", "reach "+service+" over TLS; on unless it is on loopback, or this is false")
	flags.StringVar(&c.files.ca, prefix+"-ca", "", "a PEM file of the certificates to trust, in place of the system's")
	flags.StringVar(&c.files.cert, prefix+"-cert", "", "a PEM file of a client certificate")
	flags.StringVar(&c.files.key, prefix+"-key", "", "a PEM file of its private key")
	flags.StringVar(&c.files.serverName, prefix+"-server-name", "",
		"the name in "+service+"'s certificate, if that is not its host's")
}

// config returns nil for plain text.
func (c *clientTLS) config(addresses ...string) (*tls.Config, error) {
	implied := cmp.Or(c.files.ca, c.files.cert, c.files.key, c.files.serverName) != ""
	on, err := c.enabled.wanted(implied, addresses...)
	if err != nil || !on {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: c.files.serverName}
	if c.files.ca != "" {
		config.RootCAs, err = loadCertificates(c.files.ca)
		if err != nil {
			return nil, fmt.Errorf("--%s-ca takes a PEM file of certificates: %w", c.prefix, err)
		}
	}
	if c.files.cert != "" || c.files.key != "" {
		pair, err := loadKeyPair(c.prefix, c.files.cert, c.files.key)
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair(), nil }
	}
	return config, nil
}

func loadCertificates(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("it holds none")
	}
	return pool, nil
}

// serverTLS is the flags that say how to serve the API over TLS.
type serverTLS struct {
	enabled   tlsSwitch
	cert, key string
}

func (s *serverTLS) addFlags(flags *pflag.FlagSet) {
	s.enabled.addFlag(flags, "tls", "serve HTTPS; needed off loopback, unless this is false because a proxy ends TLS")
	flags.StringVar(&s.cert, "tls-cert", "", "a PEM file of the API's certificate, and any intermediate ones")
	flags.StringVar(&s.key, "tls-key", "", "a PEM file of its private key")
}

// config returns nil for plain text.
func (s *serverTLS) config(address string) (*tls.Config, error) {
	given := s.cert != "" || s.key != ""
	on, err := s.enabled.wanted(given, address)
	if err != nil || !on {
		return nil, err
	}
	if !given {
		return nil, fmt.Errorf("API keys would reach %s in the clear: "+
			"give --tls-cert and --tls-key, or --tls=false if a proxy ends TLS", address)
	}
	pair, err := loadKeyPair("tls", s.cert, s.key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair(), nil },
	}, nil
}

// loadKeyPair returns a function that gives the pair in the files, and reads them again at most once a second.
// So a renewal needs no restart. While the two files do not match, it gives the last pair that did.
func loadKeyPair(prefix, certFile, keyFile string) (func() *tls.Certificate, error) {
	var latest atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return err
		}
		latest.Store(&pair)
		return nil
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf(
			"--%s-cert and --%[1]s-key take the PEM files of a certificate and its unencrypted key: %w", prefix, err)
	}
	reload := rate.Sometimes{Interval: time.Second}
	return func() *tls.Certificate {
		reload.Do(func() { _ = load() })
		return latest.Load()
	}, nil
}
