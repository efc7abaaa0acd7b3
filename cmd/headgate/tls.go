package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
)

// kafkaTLS is the flags that say how to reach Kafka over TLS.
type kafkaTLS struct {
	on            bool
	ca, cert, key string
}

func (k *kafkaTLS) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&k.on, "kafka-tls", false, "reach Kafka over TLS, as each of the next three also does")
	flags.StringVar(&k.ca, "kafka-ca", "", "a PEM file of the certificates to trust, in place of the system's")
	flags.StringVar(&k.cert, "kafka-cert", "", "a PEM file of a client certificate")
	flags.StringVar(&k.key, "kafka-key", "", "a PEM file of its private key")
}

// config returns nil if no flag is set.
func (k *kafkaTLS) config() (*tls.Config, error) {
	if *k == (kafkaTLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if k.ca != "" {
		text, err := os.ReadFile(k.ca)
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--kafka-ca takes a PEM file of certificates: %w", cmp.Or(err, errors.New("it holds none")))
		}
	}
	if k.cert != "" || k.key != "" {
		certificate, err := tls.LoadX509KeyPair(k.cert, k.key)
		if err != nil {
			return nil, fmt.Errorf("--kafka-cert and --kafka-key take the PEM files of a certificate and its unencrypted key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
