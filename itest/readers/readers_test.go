//go:build readers

package readers

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/learn"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	zone = "Asia/Shanghai"
	// awkwardName needs JSON's escapes and, for its colon, keyv's.
	awkwardName = ":\"青石\"\\茶"
)

var updated = time.Date(2030, 1, 1, 1, 15, 7, 250_999_000, time.UTC)

func shop() learn.Row {
	return learn.Row{
		Columns: []format.Column{
			{Name: "id", Kind: format.KindInt},
			{Name: "name", Kind: format.KindText},
			{Name: "avg_price", Kind: format.KindDecimal},
			{Name: "update_time", Kind: format.KindTimestampTZ},
		},
		Cells: []format.Cell{{Int: 7}, {Text: []byte(awkwardName)}, {Text: []byte("38.50")}, {Int: updated.UnixMicro()}},
	}
}

// run gives a program its input and returns the lines of its output.
func run(t *testing.T, input []string, program string, args ...string) []string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(input, "\n")), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func parse(t *testing.T, text string) *format.Format {
	t.Helper()
	f, err := format.Parse(text, zone)
	require.NoError(t, err)
	return f
}

// learnFrom derives a format from what a library wrote, and reads that with it.
func learnFrom(t *testing.T, live string) (*format.Format, format.Value) {
	t.Helper()
	learned, err := learn.Format([]byte(live), shop(), time.Now().UnixMilli(), zone)
	require.NoError(t, err, live)
	t.Log(learned)
	f := parse(t, learned)
	value, err := f.Read([]byte(live))
	require.NoError(t, err)
	return f, value
}

// write returns the value for a row, or for none if it has no cells, and its expiry.
func write(t *testing.T, f *format.Format, row learn.Row, lifetime time.Duration) (stored string, expiry int64) {
	t.Helper()
	var data []byte
	if row.Cells != nil {
		encoder, err := f.NewRowEncoder(row.Columns, row.ValueColumn)
		require.NoError(t, err)
		data, _ = encoder.Append(nil, row.Cells)
	}
	now := time.Now()
	out, expiry := f.Append(nil, data, now.UnixMilli(), now.Add(lifetime).UnixMilli())
	return string(out), expiry
}
