package history

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// edit is a change to the swap script.
type edit struct{ pattern, replacement string }

var (
	withoutComparison = []edit{
		{`(?m)\bsame = .*$`, "same = true"}, // of the value and of the expiry
		{`'NX', `, ""},
	}
	withoutProvisionalFills = []edit{{`'NX', [^)]*\)`, "'NX', 'PX', 3600000)"}}
)

// buildMutant builds preheatd with an edited swap script.
func buildMutant(t *testing.T, edits []edit) (binary string) {
	const path = "casscript/swap.lua"
	script, err := os.ReadFile(filepath.Join(moduleRoot, path))
	require.NoError(t, err)
	for _, e := range edits {
		pattern := regexp.MustCompile(e.pattern)
		require.True(t, pattern.Match(script), "%s no longer has the text to mutate: %s", path, e.pattern)
		script = pattern.ReplaceAllLiteral(script, []byte(e.replacement))
	}
	return buildWith(t, path, script)
}

const moduleRoot = "../.."

// buildWith builds preheatd as if the module's file at path had that content.
func buildWith(t *testing.T, path string, content []byte) (binary string) {
	original, err := filepath.Abs(filepath.Join(moduleRoot, path))
	require.NoError(t, err)
	dir := t.TempDir()
	binary, mutated, overlay := filepath.Join(dir, "preheatd"), filepath.Join(dir, filepath.Base(path)), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {original: mutated}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(mutated, content, 0o600))
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	require.NoError(t, rig.Build(binary, "-overlay", overlay))
	return binary
}

// It is not parallel, so that its builds do not starve [TestHistory].
func TestCheckerCatchesMutants(t *testing.T) {
	for name, mutant := range map[string]struct {
		edits  []edit
		breaks rule
	}{
		"without the comparison":    {withoutComparison, replacedNewer},
		"without provisional fills": {withoutProvisionalFills, madeToLast},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, buildMutant(t, mutant.edits), seedOr(t, 1))
			w.startWork(fewWriters, fewReadsGap)
			rig.Eventually(t, 2*rig.Patience, string(mutant.breaks), func() bool {
				_, violations := w.checker.verdict()
				i := slices.IndexFunc(violations, func(v violation) bool { return v.rule == mutant.breaks })
				if i >= 0 {
					t.Logf("caught after %v: %s", time.Since(w.began).Round(time.Millisecond), violations[i].text)
				}
				return i >= 0
			})
		})
	}
}
