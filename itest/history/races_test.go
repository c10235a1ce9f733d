//go:build soak

package history

import (
	"bytes"
	"encoding/json"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// provisionalRaces are those that Redis cannot show to any comparison.
const provisionalRaces = `^TestRace(AbsentKeyIsDeleted|DeleteThenCommit)`

// exemption is the race tests that a mutant may pass.
type exemption struct{ tests, why string }

func TestRacesFailOnMutants(t *testing.T) {
	t.Run("without the comparison", func(t *testing.T) {
		t.Parallel()
		requireFailures(t, withoutComparison, "^TestRace",
			exemption{provisionalRaces, "it rests on provisional fills"},
			exemption{`^TestRaceRawGoesBack/without`, "it rests on WATCH"},
			exemption{`^TestRaceLostReply`, "it rests on a swap never being sent twice"},
			exemption{`^TestRaceTwoJobs/.*older_read_lands_first`, "the newer read is the last to write"})
	})
	t.Run("without provisional fills", func(t *testing.T) {
		t.Parallel()
		requireFailures(t, withoutProvisionalFills, provisionalRaces)
	})
}

// requireFailures runs tests of itest/core on a mutant, and lists how each ends.
func requireFailures(t *testing.T, edits []edit, tests string, exemptions ...exemption) {
	races := exec.Command("go", "test", "-json", "-count=1", "-parallel=16", "-run="+tests, "../core")
	races.Env = append(races.Environ(), "PREHEATD_TEST_BINARY="+buildMutant(t, edits))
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
		exempt := slices.IndexFunc(exemptions, func(e exemption) bool { return regexp.MustCompile(e.tests).MatchString(name) })
		switch {
		case slices.ContainsFunc(names, func(other string) bool { return strings.HasPrefix(other, name+"/") }): // its subtests speak for it
		case endings[name] == "fail":
			t.Logf("fail  %s", name)
		case endings[name] == "skip":
			t.Logf("skip  %s", name)
		case exempt >= 0:
			t.Logf("pass  %s: %s", name, exemptions[exempt].why)
		default:
			t.Errorf("pass  %s: it does not notice the mutation", name)
		}
	}
}
