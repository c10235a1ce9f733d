package rebuild_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/itest/rig"
	"github.com/preheatd/preheatd/rebuild"
)

func TestMain(m *testing.M) { rig.Main(m) }

func jobOf(r *rig.Rig, name string) *rebuild.Job {
	r.T.Helper()
	engine := &rebuild.Engine{
		Registry: hotkeys.NewRegistry(r.DB), Source: postgres.New(r.DB, r.DB, 1, 10*time.Second),
		Store: casscript.New(r.Redis), Coord: coord.New(r.Redis, coord.DefaultPrefix),
	}
	list, err := engine.Registry.List(r.T.Context(), name)
	require.NoError(r.T, err)
	job, err := engine.Job(list)
	require.NoError(r.T, err)
	return job
}
