package throwaway

import (
	"errors"
	"os"
	"slices"
	"strings"
)

// ForgetUserServers removes the variables that describe the user's own servers
// and settings, so that neither this process nor a child reaches them. It keeps
// the two that choose server programs, and those with one of the given prefixes.
func ForgetUserServers(keep ...string) (err error) {
	keep = append(keep, "PREHEATD_POSTGRES_BIN=", "PREHEATD_REDIS_BIN=")
	for _, variable := range os.Environ() {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(variable, prefix) }
		if (hasPrefix("PREHEATD_") || hasPrefix("PG")) && !slices.ContainsFunc(keep, hasPrefix) {
			name, _, _ := strings.Cut(variable, "=")
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return err
}
