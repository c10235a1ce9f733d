package format

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAppendSettledReadsAsSettled(t *testing.T) {
	for template, hasRoom := range map[string]bool{
		"envelope": true, "hutool": true, "cachified": true,
		`{"v":"$version number","at":"$expiry seconds","data":"$data"}`: true,
		`{"at":"$expiry seconds","data":"$data"}`:                       false,
	} {
		f, err := Parse(template, "")
		require.NoError(t, err)
		for expiry := int64(testExpiry); expiry < testExpiry+512; expiry++ {
			fill, _ := f.Append(nil, []byte(`{"id":7}`), expiry-60_000, expiry)
			settled, written := f.AppendSettled(nil, []byte(`{"id":7}`), expiry-60_000, expiry)
			require.InDelta(t, expiry-f.Slack()/2, written, float64(f.Slack())/2, template)

			value, err := f.Read(fill)
			require.NoError(t, err)
			require.True(t, value.Writer == ownWriter(f) && !value.Settled, "%s", fill)
			value, err = f.Read(settled)
			require.NoError(t, err)
			require.True(t, value.Writer == ownWriter(f) && value.Settled == hasRoom, "%s", settled)
		}
	}
}
