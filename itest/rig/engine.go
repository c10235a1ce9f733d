package rig

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/source"
	"github.com/preheatd/preheatd/rebuild"
)

// Job returns the engine's work on a list in this process, for a race that is
// over before a binary has started.
func (r *Rig) Job(name string) *rebuild.Job {
	r.T.Helper()
	engine := &rebuild.Engine{
		Registry: hotkeys.NewRegistry(r.DB), Source: source.New(r.DB, r.DB, 1, 10*time.Second),
		Store: casscript.New(r.Redis), Board: r.board(),
	}
	list, err := engine.Registry.List(r.T.Context(), name)
	require.NoError(r.T, err)
	job, err := engine.Job(list)
	require.NoError(r.T, err)
	return job
}
