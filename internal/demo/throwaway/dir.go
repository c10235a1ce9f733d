package throwaway

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// Dir is a private temporary directory that does not outlive this program.
type Dir struct {
	path   string
	keeper *keeper
	remove func() error
}

// NewDir creates a Dir in the system's temporary directory.
func NewDir() (*Dir, error) { return newDirIn(os.TempDir()) }

func newDirIn(parent string) (*Dir, error) {
	path, err := filepath.Abs(filepath.Join(parent, "preheatd-"+rand.Text()))
	if err != nil {
		return nil, fmt.Errorf("create a temporary directory: %w", err)
	}
	// The keeper comes first, so that the directory is at no moment unwatched.
	remover, err := startKeeper(`rm -rf -- "$1"`, path)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, errors.Join(fmt.Errorf("create a temporary directory: %w", err), remover.release())
	}
	return &Dir{path: path, keeper: remover, remove: sync.OnceValue(remover.release)}, nil
}

// Path is the directory's absolute path.
func (d *Dir) Path() string { return d.path }

// Close removes the directory. It may be called many times.
func (d *Dir) Close() error {
	if err := d.remove(); err != nil {
		return fmt.Errorf("remove %s: %w", d.path, err)
	}
	return nil
}
