package throwaway

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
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

// Postgres looks up its own user id, so the account must exist.
const unprivilegedUser = "nobody"

// accountFor returns whom to run a server as, or nil for the current user.
func accountFor(spec Spec) (*syscall.Credential, error) {
	if !spec.RefusesRoot || os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup(unprivilegedUser)
	if err != nil {
		return nil, fmt.Errorf("it cannot run as root, and needs the user %q: %w", unprivilegedUser, err)
	}
	uid, uidErr := strconv.ParseInt(account.Uid, 10, 64) // negative on macOS
	gid, gidErr := strconv.ParseInt(account.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// tempDirFor returns a temporary directory that account can reach. Root's
// TMPDIR is often closed to others.
func tempDirFor(account *syscall.Credential) string {
	if account == nil || openToAll(os.TempDir()) {
		return os.TempDir()
	}
	return "/tmp"
}

func openToAll(dir string) bool {
	for ; ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil || info.Mode().Perm()&0o001 == 0 {
			return false
		}
		if dir == filepath.Dir(dir) {
			return filepath.IsAbs(dir)
		}
	}
}
