//go:build readers

package readers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/learn"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestNodeLibrariesReadFromRedis(t *testing.T) {
	for _, library := range []string{"keyv", "cachified"} {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			server := rig.Redis(t)
			node := func(args ...string) []string {
				return run(t, nil, "node", append([]string{"node/application.js", library, server.URL()}, args...)...)
			}
			before := time.Now()
			node("write", "live")
			live, err := server.Client().Get(t.Context(), "live").Result()
			require.NoError(t, err)
			learned, value := learnFrom(t, live)
			assert.WithinRange(t, time.UnixMilli(value.Expiry).Add(-10*time.Minute), before.Truncate(time.Millisecond), time.Now())

			named := parse(t, library)
			set := func(key string, f *format.Format, row learn.Row, lifetime time.Duration) {
				stored, _ := write(t, f, row, lifetime)
				require.NoError(t, server.Client().Set(t.Context(), key, stored, time.Hour).Err())
			}
			set("learned", learned, shop(), time.Hour)
			set("named", named, shop(), time.Hour)
			set("gone", named, learn.Row{}, time.Hour)
			set("expired", named, shop(), -time.Second)
			assert.Equal(t, []string{
				`{"id":7,"name":":\"青石\"\\茶","avgPrice":38.5,"updateTime":"2030-01-01T01:15:07.250Z"}`,
				`{"id":7,"name":":\"青石\"\\茶","avg_price":38.5,"update_time":1893460507250}`,
				`null`,
				`"miss"`,
			}, node("read", "learned", "named", "gone", "expired"))
		})
	}
}
