package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

// Authority is a private CA, with a certificate for servers on 127.0.0.1 or
// localhost, and one for a client. The fields are paths of PEM files.
type Authority struct {
	CAFile, ServerCertFile, ServerKeyFile, ClientCertFile, ClientKeyFile string

	t     testing.TB
	dir   string
	files map[string]string // name to content
	cert  *x509.Certificate
	key   *ecdsa.PrivateKey
}

// CA creates an Authority.
func CA(t testing.TB) *Authority {
	t.Helper()
	dir, err := throwaway.NewDir(os.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dir.Close()) })

	a := &Authority{t: t, dir: dir.Path, files: map[string]string{}}
	a.CAFile, _ = a.issue("ca", &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	a.ServerCertFile, a.ServerKeyFile = a.issue("server", &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
	})
	a.ClientCertFile, a.ClientKeyFile = a.issue("client", &x509.Certificate{
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return a
}

// issue signs a certificate. The first one signs itself and becomes the CA's.
func (a *Authority) issue(name string, template *x509.Certificate) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(a.t, err)
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(7*24*time.Hour)
	if a.key == nil {
		a.cert, a.key = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	require.NoError(a.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	return a.save(name+".crt", "CERTIFICATE", certDER), a.save(name+".key", "PRIVATE KEY", keyDER)
}

func (a *Authority) save(name, kind string, der []byte) string {
	content := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
	a.files[name] = string(content)
	path := filepath.Join(a.dir, name)
	require.NoError(a.t, os.WriteFile(path, content, 0o600))
	return path
}

// ClientConfig trusts the CA alone, and presents the client certificate.
func (a *Authority) ClientConfig() *tls.Config {
	a.t.Helper()
	pair, err := tls.LoadX509KeyPair(a.ClientCertFile, a.ClientKeyFile)
	require.NoError(a.t, err)
	roots := x509.NewCertPool()
	require.True(a.t, roots.AppendCertsFromPEM([]byte(a.files["ca.crt"])))
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, ServerName: loopback}
}

// Redis starts a Redis that takes only TLS, with a client certificate.
func (a *Authority) Redis(args ...string) *RedisServer {
	a.t.Helper()
	spec := redisSpec(append([]string{
		"--tls-ca-cert-file", a.CAFile, "--tls-cert-file", a.ServerCertFile, "--tls-key-file", a.ServerKeyFile,
	}, args...)...)
	plainCommand := spec.Command
	spec.URL.Scheme = "rediss"
	spec.Command = func(port int) []string { return append(plainCommand(0), "--tls-port", strconv.Itoa(port)) }
	return startRedis(a.t, spec, a.ClientConfig())
}

// Postgres starts a Postgres that takes only TLS, with a client certificate.
// Its URL verifies the server, and names the client's files.
func (a *Authority) Postgres(settings ...string) *Server {
	a.t.Helper()
	// These paths are relative to the data directory.
	spec := throwaway.PostgresSpec(append([]string{
		"ssl=on", "ssl_ca_file=../ca.crt", "ssl_cert_file=../server.crt", "ssl_key_file=../server.key",
	}, settings...)...)
	for _, name := range []string{"ca.crt", "server.crt", "server.key"} {
		spec.Files[name] = a.files[name]
	}
	spec.Files["hba.conf"] = "hostssl all all 127.0.0.1/32 trust clientcert=verify-ca\n"
	spec.URL.RawQuery = url.Values{
		"sslmode": {"verify-full"}, "sslrootcert": {a.CAFile}, "sslcert": {a.ClientCertFile}, "sslkey": {a.ClientKeyFile},
	}.Encode()
	return startServer(a.t, spec)
}
