package rig

import (
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// RedisAhead starts a Redis whose wall clock is ahead of this machine's, or
// behind. That is how a test puts preheatd's clock wrong: Go reads clocks past
// libc, so libfaketime cannot reach preheatd itself.
func RedisAhead(t testing.TB, ahead time.Duration) *RedisServer {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("libfaketime is preloaded as on Linux")
	}
	var libraries []string
	for _, dir := range []string{"/usr/lib*/faketime", "/usr/lib/*/faketime"} {
		matches, _ := filepath.Glob(dir + "/libfaketimeMT.so.1") // fails only on a malformed pattern
		libraries = append(libraries, matches...)
	}
	require.NotEmpty(t, libraries, "libfaketime is not installed; install it with: sudo apt-get install libfaketime")

	spec := redisSpec()
	spec.Env = []string{
		// With libc's malloc first: jemalloc reads the clock as it starts, which sends libfaketime in circles.
		"LD_PRELOAD=" + libraries[0] + " libc.so.6",
		fmt.Sprintf("FAKETIME=%+.0f", ahead.Seconds()), "FAKETIME_DONT_FAKE_MONOTONIC=1",
	}
	server := startRedis(t, spec, nil)
	t.Cleanup(server.Stop) // libfaketime frees its shared memory only on an orderly exit
	return server
}
