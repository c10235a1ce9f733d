package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestWrongUsageExitsWith2(t *testing.T) {
	r := shops(t, 1)
	for command, cause := range map[string]string{
		"wram":                                   "Did you mean",
		"lists":                                  "a subcommand is missing",
		"lists delete shops":                     `unknown command "delete"`,
		"keys list":                              `unknown command "list"`,
		"completion csh":                         `unknown command "csh"`,
		"warm":                                   `"list" not set`,
		"warm --list shops --ids=":               "--ids is empty",
		"warm --list shops --ids 1.23457E+18":    "rounded",
		"warm --list shops --ids 1 --ids-file x": "not both",
		"warm --list shops --ids-file=":          "--ids-file is empty",
		"warm --list shops --ids 1 2":            `"2" belongs to none`,
		"status shops":                           `"shops" belongs to none`,
		"warm --list shops --max-db-conns 0":     "from 1 to 1000",
		"expire --list shops":                    "give one of",
		"expire --list shops --all --ids 1":      "give one of",
		"expire --list shops --all --grace 0":    "at least 1ms",
		"expire --list shops --all --grace -5s":  "with its unit",
		"verify --list shops --sample -1":        "--sample",
		"inspect":                                "a Redis key",
		"keys add --list shops":                  "give --ids or --ids-file",
		"lists add x --ttl 1h":                   `"key-pattern", "query" not set`,
		"lists apply":                            `"file" not set`,
		"lists show --postgres-url=":             "PREHEATD_POSTGRES_URL is required",
	} {
		result := r.Run(words(command)...)
		refused(t, result, 2, cause)
		require.Empty(t, result.Stdout, command)
	}
}

func TestSecretsComeFromFiles(t *testing.T) {
	r := shops(t, 1)
	cache(r, 1)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(r.RedisURL + "\r\n") // as Windows PowerShell saves it
	require.NoError(t, err)
	postgres, redis := writeFile(t, "\ufeff"+r.PostgresURL+"\n"), writeFile(t, wide)
	refused(t, r.Run(append(warmShops, "--redis-url-file", redis)...), 2, "not both")
	r.PostgresURL, r.RedisURL = "", ""
	r.Env = []string{"PREHEATD_POSTGRES_URL_FILE=" + postgres, "PREHEATD_LIST=shops"}
	require.Equal(t, 1, parse(t, r.Run("warm", "--json", "--redis-url-file", redis, "--source-url-file", postgres), 0).Unchanged)
	refused(t, r.Run("warm", "--redis-url-file", writeFile(t, "\n")), 1, "is empty")
}

func TestPasswordsAreNeverShown(t *testing.T) {
	r := shops(t, 1)
	cache(r, 1)
	down := rig.Proxy(t, r.RedisURL)
	down.Cut()
	address := down.Addr()
	for _, args := range [][]string{
		{"--redis-url", "redis://:hunter2@" + address},
		{"--redis-url", "redis://:hunter2/x@" + address},
		{"--postgres-url", "postgres://app:hunter2@" + address + "/db"},
		{"--postgres-url", "postgres://app:hunter2%@" + address + "/db"},
		{"--source-url", "postgres://app:hunter2@" + address + "/db"},
		{"--postgres-url=", "--postgres-url-file", "postgres://app:hunter2@" + address},
		{"postgres://app:hunter2@" + address},
		{"postgres://app@server:hunter2@" + address},
		{"host=db password = 'not hunter2'"},
		{"--json=password=hunter2"},
	} {
		result := r.Run(append(warmShops, args...)...)
		require.NotZero(t, result.Code, args)
		require.NotContains(t, result.Output(), "hunter2")
	}
	require.NotEmpty(t, history(r))
	require.NotContains(t, text(r, "SELECT string_agg(r::text, '') FROM preheat.runs r"), "hunter2")
	r.RedisURL = "redis://:hunter2@" + address
	require.NotContains(t, r.MustRun("--help"), "hunter2")
}

func TestOwnKeysHaveTheKeyPrefix(t *testing.T) {
	r := shops(t, 1, "max_keys_per_second = 1000")
	r.Env = []string{"PREHEATD_KEY_PREFIX=ops/"}
	r.Daemon("a")
	awaitReason(r, key, "fresh")
	for _, name := range r.Redis.Keys(t.Context(), "*").Val() {
		require.True(t, name == key || strings.HasPrefix(name, "ops/"), name)
	}
	refused(t, add(r, "x", "--key-pattern", "op*"), 1, "preheatd's own keys")
	parse(t, add(r, "preheatd"), 0)
}

func TestCompletionOffersListNames(t *testing.T) {
	r := shops(t, 1)
	for _, command := range []string{"warm --list", "status --list", "keys add --list", "lists pause", "lists show"} {
		require.Contains(t, r.MustRun(append(words("__complete "+command), "")...), "shops\tshop:*\n", command)
	}
	require.Contains(t, r.MustRun("__complete", "lists", "add", "x", "--format", ""), "hutool\n")
	require.Contains(t, r.MustRun("completion", "bash"), "__start_preheatd")
	r.PostgresURL = ""
	require.Equal(t, ":4\n", r.MustRun("__complete", "warm", "--list", ""))
}
