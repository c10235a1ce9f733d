//go:build soak

package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// restOnSomethingElse are the race tests, with their subtests, that need no comparison, and why.
var restOnSomethingElse = map[string]string{}

func TestRacesFailWithoutComparison(t *testing.T) {
	races := exec.Command("go", "test", "-json", "-count=1", "-parallel=16", "-run=^TestRace", "../core")
	races.Env = append(races.Environ(), "PREHEATD_TEST_BINARY="+buildMutant(t, withoutComparison))
	output, _ := races.Output() // it is meant to fail

	endings := map[string]string{}
	for line := range bytes.Lines(output) {
		var event struct{ Action, Test string }
		require.NoError(t, json.Unmarshal(line, &event), "%s", line)
		if event.Test != "" && slices.Contains([]string{"pass", "fail", "skip"}, event.Action) {
			endings[event.Test] = event.Action
		}
	}
	require.NotEmpty(t, endings, "no race test ran:\n%s", output)

	names := slices.Sorted(maps.Keys(endings))
	for _, name := range names {
		parent, _, _ := strings.Cut(name, "/")
		switch why := cmp.Or(restOnSomethingElse[name], restOnSomethingElse[parent]); {
		case slices.ContainsFunc(names, func(other string) bool { return strings.HasPrefix(other, name+"/") }):
		case endings[name] == "fail":
			t.Logf("fails:  %s", name)
		case why != "":
			t.Logf("passes: %s, as %s", name, why)
		default:
			t.Errorf("%s does not notice that the comparison is gone (%s)", name, endings[name])
		}
	}
}
