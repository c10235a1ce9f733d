package format

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var hotFormats = []Named{
	{"envelope", "envelope"},
	{"raw", "raw"},
	{"hutool", "hutool"},
	{"cachified", "cachified"},
	{"local", `{"expireTime":"$expiry local","data":"$data camel"}`},
	{"spring", `{"@class":"com.example.RedisData","expireTime":"$expiry array","data":"$data camel class=com.example.Shop"}`},
	{"resicache", resiCacheTemplate},
}

// refresher returns what a refresh does with one key, and the size of its value.
func refresher(t testing.TB, format, note string) (refresh func(), stored []byte) {
	t.Helper()
	f, row := mustParse(t, format, shanghai), shop("id", "name", "type_id", "avg_price", "note", "seen_at")
	row.Cells[4] = Cell{Text: []byte(note)}
	encoder, err := f.NewRowEncoder(row.Columns, "")
	require.NoError(t, err)
	data := encodeRow(t, f, row)
	stored, _ = f.Append(nil, data, testNow, testExpiry)
	out := make([]byte, 0, 2*len(stored))
	row.Cells[2].Int++
	return func() {
		_, err := f.Read(stored)
		data, _ = encoder.Append(data[:0], row.Cells)
		if err != nil || f.Incompatible(stored, data, Shape{}) != nil {
			t.Fatal("the value is foreign")
		}
		out, _ = f.Append(out[:0], data, testNow, testExpiry)
	}, stored
}

func TestARefreshAllocatesNothing(t *testing.T) {
	for _, format := range hotFormats {
		refresh, _ := refresher(t, format.Template, "a \"note\"")
		assert.Zero(t, testing.AllocsPerRun(100, refresh), format.Name)
	}
}

func BenchmarkRefresh(b *testing.B) {
	for _, size := range []struct{ name, note string }{
		{"small", strings.Repeat("tea ", 16)},
		{"256KiB", strings.Repeat("tea ", 64<<10)},
		{"256KiB-Chinese", strings.Repeat("茶", 256<<10/3)},
	} {
		for _, format := range hotFormats {
			b.Run(size.name+"/"+format.Name, func(b *testing.B) {
				refresh, stored := refresher(b, format.Template, size.note)
				b.SetBytes(int64(len(stored)))
				b.ReportAllocs()
				for b.Loop() {
					refresh()
				}
			})
		}
	}
}

func BenchmarkProbe(b *testing.B) {
	for _, format := range hotFormats {
		f := mustParse(b, format.Template, shanghai)
		if !f.HasExpiry() {
			continue
		}
		_, stored := refresher(b, format.Template, "tea")
		b.Run(format.Name, func(b *testing.B) {
			for b.Loop() {
				if _, ok := f.ProbeExpiry(getRange(f, stored)); !ok {
					b.Fatal("no expiry")
				}
			}
		})
	}
}
