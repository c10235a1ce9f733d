package rig

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) { Main(m) }

func TestDatabasesAreSeparate(t *testing.T) {
	t.Parallel()
	first, second := Database(t), Database(t)
	Exec(t, first, "CREATE TABLE shop (id int)")

	const exists = "SELECT to_regclass('shop') IS NOT NULL"
	require.True(t, Value[bool](t, first, exists))
	require.False(t, Value[bool](t, second, exists))
	require.Equal(t, "UTF8", Value[string](t, first, "SHOW server_encoding"))
	require.Equal(t, "logical", Value[string](t, first, "SHOW wal_level"))
}

func TestRedisRestartsEmptyOnTheSamePort(t *testing.T) {
	t.Parallel()
	server := Redis(t, "--maxmemory", "10000000")
	client := server.Client()
	require.NoError(t, client.Set(t.Context(), "key", "value", 0).Err())

	server.Stop()
	require.False(t, server.Running())
	server.Restart()

	keys, err := client.DBSize(t.Context()).Result()
	require.NoError(t, err)
	require.Zero(t, keys)
	require.Equal(t, "10000000", client.ConfigGet(t.Context(), "maxmemory").Val()["maxmemory"])
}

func TestPostgresKeepsItsDataThroughACrash(t *testing.T) {
	t.Parallel()
	server := Postgres(t, "work_mem=7MB")
	address := server.URL()
	Exec(t, address, "CREATE TABLE shop AS SELECT 42 AS id")

	server.Kill()
	require.False(t, server.Running())
	server.Restart()

	require.Equal(t, 42, Value[int](t, address, "SELECT id FROM shop"))
	require.Equal(t, "7MB", Value[string](t, address, "SHOW work_mem"))
}

func TestStandbyLagsWhilePaused(t *testing.T) {
	t.Parallel()
	primary := Postgres(t)
	Exec(t, primary.URL(), "CREATE TABLE shop AS SELECT 1 AS price")
	standby := primary.Standby()

	standby.PauseReplay()
	Exec(t, primary.URL(), "UPDATE shop SET price = 2")
	require.Equal(t, 1, Value[int](t, standby.URL(), "SELECT price FROM shop"))

	standby.ResumeReplay()
	standby.CatchUp()
	require.Equal(t, 2, Value[int](t, standby.URL(), "SELECT price FROM shop"))
}

func TestDevelopersSettingsReachNoTest(t *testing.T) {
	if os.Getenv("PREHEATD_TEST_CHILD") != "" {
		fmt.Printf("child sees %q\n", os.Getenv("PREHEATD_SOURCE_URL")+os.Getenv("PGOPTIONS"))
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PREHEATD_TEST_CHILD=1", "PREHEATD_SOURCE_URL=mine", "PGOPTIONS=mine")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), `child sees ""`)
}
