package service

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/counterfoil/counterfoil/internal/text"
)

const maxPEM = 1 << 20

// TLS returns settings that follow a certificate's files, so that a renewal
// needs no restart. While the files are half written, the last good pair serves.
func TLS(certFile, keyFile string) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		cert, err := text.ReadFile(certFile, maxPEM)
		if err != nil {
			return err
		}
		key, err := text.ReadFile(keyFile, maxPEM)
		if err != nil {
			return err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
		}
		current.Store(&pair)
		return nil
	}
	reload := &rate.Sometimes{Interval: 10 * time.Second}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reload.Do(func() { _ = load() })
		return current.Load(), nil
	}}, load()
}
