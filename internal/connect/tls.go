package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLSFiles are PEM files for a rediss:// URL. Postgres takes its own in the URL.
type TLSFiles struct {
	CA   string
	Cert string
	Key  string
}

func (f TLSFiles) apply(config *tls.Config) error {
	if config == nil {
		if f != (TLSFiles{}) {
			return errors.New("TLS files are given, so it must begin with rediss://")
		}
		return nil
	}
	// Each node of a cluster, and a Sentinel's master, is checked against its own address.
	config.ServerName = ""
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return fmt.Errorf("read the CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("the CA file %s holds no PEM certificate", f.CA)
		}
	}
	if f.Cert == "" && f.Key == "" {
		return nil
	}
	// Read for each connection, so that a renewed certificate needs no restart.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("read the client certificate and its key: %w", err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return err
}
