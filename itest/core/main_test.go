// Package core tests the promises on one Postgres and one Redis, through the binary.
package core

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type summary struct {
	Total, Changed, Unchanged, Filled, Missing, Superseded, Foreign, Failed int
}

func summaryOf(t *testing.T, stdout string) (s summary) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(stdout), &s), stdout)
	return s
}

var warmShops = []string{"warm", "--list", "shops", "--json"}
