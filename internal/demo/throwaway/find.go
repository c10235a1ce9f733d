package throwaway

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

// Program says where a server's binary may be, and how to get it.
// scripts/install-servers.sh looks in the same places.
type Program struct {
	Names []string // in order of preference
	Dirs  []string // patterns, tried after PATH
	Apt   string
	Brew  string
}

// Find returns the absolute path of the program, or an error that gives the
// command to install it.
func (p Program) Find() (string, error) {
	for _, name := range p.Names {
		candidates := []string{name}
		for _, dir := range p.Dirs {
			matches, _ := filepath.Glob(filepath.Join(dir, name)) // fails only on a malformed pattern
			// Newest first: the paths differ in a version, and 15 is longer than 9.
			slices.SortFunc(matches, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) })
			candidates = append(candidates, matches...)
		}
		for _, candidate := range candidates {
			if path, err := executable(candidate); err == nil {
				return path, nil
			}
		}
	}
	install := "sudo apt-get install " + p.Apt
	if runtime.GOOS == "darwin" {
		install = "brew install " + p.Brew
	}
	return "", fmt.Errorf("%s is not installed; install it with: %s", p.Names[0], install)
}

func executable(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// findPostgres returns the directory that holds initdb and postgres.
func findPostgres() (string, error) {
	if dir := os.Getenv("PREHEATD_POSTGRES_BIN"); dir != "" {
		path, err := executable(filepath.Join(dir, "postgres"))
		if err != nil {
			return "", fmt.Errorf("PREHEATD_POSTGRES_BIN must be the directory that holds initdb and postgres: %w", err)
		}
		return filepath.Dir(path), nil
	}
	// Look for postgres: Homebrew's client-only libpq has an initdb too.
	path, err := Program{
		Names: []string{"postgres"},
		Dirs: []string{
			"/usr/lib/postgresql/??/bin", "/usr/pgsql-??/bin",
			"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
			"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		},
		Apt: "postgresql", Brew: "postgresql@17",
	}.Find()
	if err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Dir(path), err
}

func findRedis() (string, error) {
	if name := os.Getenv("PREHEATD_REDIS_BIN"); name != "" {
		path, err := executable(name)
		if err != nil {
			return "", fmt.Errorf("PREHEATD_REDIS_BIN must be a redis-server or valkey-server binary: %w", err)
		}
		return path, nil
	}
	return Program{
		Names: []string{"redis-server", "valkey-server"},
		Dirs:  []string{"/opt/homebrew/bin", "/usr/local/bin"},
		Apt:   "redis-server", Brew: "redis",
	}.Find()
}
