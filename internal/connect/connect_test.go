package connect

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each URL is refused before anything is dialled. Its password is made of "hush" and "quiet".
func assertRefusal(t *testing.T, url, cause string, err error) {
	t.Helper()
	if assert.ErrorIs(t, err, ErrUnusable, url) {
		assert.ErrorContains(t, err, cause, url)
		assert.NotRegexp(t, "hush|quiet", err.Error(), url)
	}
}

func TestRedisURLErrors(t *testing.T) {
	const encode = "percent-encode"
	for url, cause := range map[string]string{
		"":                                       "must begin with redis://",
		"user:hush@127.0.0.1:1":                  "must begin with redis://",
		"http://user:hush@127.0.0.1:1":           "must begin with redis://",
		"redis://:hush/quiet@127.0.0.1:1":        encode,
		"redis://:12/hush@127.0.0.1:1":           encode,
		"redis://:hush?quiet@127.0.0.1:1":        encode,
		"redis://:12?hush=quiet@127.0.0.1:1":     encode,
		"redis://:hush#quiet@127.0.0.1:1":        encode,
		"redis://:hush%quiet@127.0.0.1:1":        encode,
		"redis://:hush quiet@127.0.0.1:1":        encode,
		"redis://u:x@hush/quiet@127.0.0.1:1":     encode,
		"redis://127.0.0.1:1?password=x&hush":    encode,
		"redis://127.0.0.1:1?password=x#hush":    encode,
		"redis://:hush@127.0.0.1:port":           "malformed",
		"redis://:hush@127.0.0.1:1/zero":         "database number",
		"redis://:hush@127.0.0.1:1?colour=red":   "colour",
		"redis://:hush@127.0.0.1:1?addr=nowhere": "nowhere",

		"redis://:hush@127.0.0.1:1?read_only=true":                  "from a replica",
		"redis://:hush@127.0.0.1:1?route_randomly=true":             "from a replica",
		"redis://:hush@127.0.0.1:1?master_name=m&replica_only=true": "from a replica",
	} {
		_, err := Redis(t.Context(), url, TLSFiles{})
		assertRefusal(t, url, cause, err)
	}
}

func TestRedisTLSFileErrors(t *testing.T) {
	for cause, files := range map[string]TLSFiles{
		"read the CA file": {CA: "missing.pem"}, "holds no PEM": {CA: "tls.go"}, "client certificate": {Cert: "tls.go"},
	} {
		_, err := Redis(t.Context(), "rediss://:hush@127.0.0.1:1", files)
		assertRefusal(t, cause, cause, err)
	}
	_, err := Redis(t.Context(), "redis://:hush@127.0.0.1:1", TLSFiles{CA: "ca.pem"})
	assertRefusal(t, "no TLS", "must begin with rediss://", err)
}

func TestRedisCredentialsGoWhereTheyBelong(t *testing.T) {
	server, err := redisOptions("redis://me:a%2Fb@c@127.0.0.1:1/2", TLSFiles{})
	require.NoError(t, err)
	require.Equal(t, []string{"me", "a/b@c"}, []string{server.Username, server.Password})
	require.Equal(t, 2, server.DB)

	sentinel, err := redisOptions("redis://watcher:one@127.0.0.1:1?master_name=m&username=me&password=t@o&addr=127.0.0.1:2", TLSFiles{})
	require.NoError(t, err)
	require.Equal(t, []string{"watcher", "one", "me", "t@o"},
		[]string{sentinel.SentinelUsername, sentinel.SentinelPassword, sentinel.Username, sentinel.Password})
	require.Len(t, sentinel.Addrs, 2)
}

func TestPostgresURLErrors(t *testing.T) {
	const encode, keywords = "percent-encode", "keyword string"
	for url, cause := range map[string]string{
		"postgres://u:hush/quiet@127.0.0.1:1/db":          encode,
		"postgres://u:12/hush@127.0.0.1:1/db":             encode,
		"postgres://u:x@hush/quiet@127.0.0.1:1/db":        encode,
		"postgres://u:hush%quiet@127.0.0.1:1/db":          encode,
		"postgres://u:hush@quiet@127.0.0.1:1/db":          encode,
		"postgres://u@127.0.0.1:1/db?password=x&hush":     encode,
		"postgres://u:hush@127.0.0.1:port/db":             "malformed",
		"postgres://u:hush@127.0.0.1:1/db?sslmode=maybe":  "sslmode",
		"postgres://127.0.0.1:1?password=hush&sslmode=no": "sslmode",
		"jdbc:postgresql://127.0.0.1:1/db?password=hush":  keywords,
		"u:hush@127.0.0.1:1/db":                           keywords,
		"host=127.0.0.1 password=hush quiet":              keywords,
		"host=127.0.0.1 password = 'hush":                 keywords,

		"host=127.0.0.1 password=hush sslmode=verify-ca sslrootcert=missing.pem": "missing.pem",
	} {
		_, err := PostgresConfig(url)
		assertRefusal(t, url, cause, err)
	}
}

func TestServerVersions(t *testing.T) {
	require.ErrorContains(t, checkPostgresVersion("13.9 (Debian 13.9-1)"), "needs 14 or later")
	for _, version := range []string{"14.0", "15.4 (Debian)", "18beta1"} {
		require.NoError(t, checkPostgresVersion(version))
	}
}
