package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/preheatd/preheatd/internal/connect"
	"github.com/preheatd/preheatd/internal/coord"
)

// settings are the flags of every command.
type settings struct {
	postgresURL, redisURL, sourceURL, followURL secret

	redisTLS     connect.TLSFiles
	keyPrefix    string
	maxDBConns   int
	queryTimeout time.Duration
	json         bool
	operator     string
	logLevel     string
	logFormat    string
}

func (s *settings) register(flags *pflag.FlagSet) {
	s.postgresURL.register(flags, "postgres-url", "the database that holds the preheat schema")
	s.redisURL.register(flags, "redis-url", "redis:// or rediss://: a server, any node of a cluster, or a Sentinel with ?master_name=")
	s.sourceURL.register(flags, "source-url", "where list SQL runs, if in another database, role or standby")
	s.followURL.register(flags, "follow-url", "a direct connection to the followed database's primary, past any PgBouncer")
	flags.StringVar(&s.redisTLS.CA, "redis-ca-file", "", "PEM file of the CA that signed the Redis certificates")
	flags.StringVar(&s.redisTLS.Cert, "redis-cert-file", "", "PEM file of a client certificate for Redis")
	flags.StringVar(&s.redisTLS.Key, "redis-key-file", "", "PEM file of that certificate's key")
	flags.StringVar(&s.keyPrefix, "key-prefix", coord.DefaultPrefix, "begins the names of preheatd's own Redis keys")
	flags.IntVar(&s.maxDBConns, "max-db-conns", 4, "most Postgres connections of this process")
	flags.DurationVar(&s.queryTimeout, "query-timeout", 10*time.Second, "longest that list SQL may run")
	flags.BoolVar(&s.json, "json", false, "print the result as JSON")
	flags.StringVar(&s.operator, "operator", "", "who is acting, for the history of commands (default: user@host)")
	flags.StringVar(&s.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&s.logFormat, "log-format", "text", "text or json")
}

// flagsFromEnvironment sets each flag that the command line did not from its PREHEATD_ variable.
func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag.Name)
		if value := os.Getenv(name); value != "" && !flag.Changed && err == nil && flag.Name != "help" && flag.Name != "version" {
			if err = flags.Set(flag.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return err
}

func variableOf(flag string) string {
	return "PREHEATD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (s *settings) validate() error {
	switch {
	case s.keyPrefix == "":
		return errors.New("--key-prefix must not be empty")
	case s.maxDBConns < 1 || s.maxDBConns > 1000:
		return errors.New("--max-db-conns must be from 1 to 1000")
	case s.queryTimeout < time.Millisecond || s.queryTimeout > time.Hour:
		return errors.New("--query-timeout must be from 1ms to 1h")
	}
	return nil
}

// followTarget is the database whose commits are followed: the one where list SQL runs, unless another way to it is given.
func (s *settings) followTarget() (string, error) {
	for _, candidate := range []*secret{&s.followURL, &s.sourceURL} {
		if url, err := candidate.optional(); url != "" || err != nil {
			return url, err
		}
	}
	return s.postgresURL.required()
}

// secret is a URL that may hold a password, and so may come from a file.
type secret struct{ flag, value, file string }

func (s *secret) register(flags *pflag.FlagSet, name, usage string) {
	s.flag = name
	flags.StringVar(&s.value, name, "", usage)
	flags.StringVar(&s.file, name+"-file", "", "file that holds --"+name)
}

// optional returns the secret, or "" if it is not set.
func (s *secret) optional() (string, error) {
	if s.file == "" {
		return strings.TrimSpace(s.value), nil
	}
	if s.value != "" {
		return "", notBoth(s.flag, s.flag+"-file")
	}
	content, err := os.ReadFile(s.file)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return "", fmt.Errorf("--%s-file: %w", s.flag, err)
	}
	value := strings.TrimSpace(string(content))
	if value == "" {
		return "", fmt.Errorf("--%s-file: %s is empty", s.flag, s.file)
	}
	return value, nil
}

func (s *secret) required() (string, error) {
	value, err := s.optional()
	if err == nil && value == "" {
		err = usageError(fmt.Sprintf("--%s or %s is required", s.flag, variableOf(s.flag)))
	}
	return value, err
}
