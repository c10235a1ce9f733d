package format

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shapeOf(t *testing.T, f *Format, row testRow) Shape {
	t.Helper()
	encoder, err := f.NewRowEncoder(row.Columns, row.ValueColumn)
	require.NoError(t, err)
	return encoder.Shape()
}

func TestSameFollowsTheColumn(t *testing.T) {
	for _, c := range []struct {
		format string
		row    testRow
		isJSON bool
	}{
		{"raw", shop("id"), true},
		{"raw", single(KindJSON, ""), true},
		{"raw", single(KindDecimal, ""), true},
		{"raw", single(KindText, ""), false},
		{"raw", single(KindBytes, ""), false},
		{"envelope", single(KindText, ""), true},
	} {
		shape := shapeOf(t, mustParse(t, c.format, ""), c.row)
		assert.Equal(t, c.isJSON, shape.Same([]byte(`1.50`), []byte(`1.5`)), "%v", c)
		assert.Equal(t, c.isJSON, shape.Same([]byte(`{"a":1,"b":2}`), []byte(`{"b":2, "a":1}`)), "%v", c)
		assert.True(t, shape.Same([]byte("\xff"), []byte("\xff")), "%v", c)
		assert.False(t, shape.Same([]byte(`1`), []byte(`2`)), "%v", c)
		assert.True(t, shape.Same(nil, nil), "%v", c)
		assert.False(t, shape.Same(nil, []byte{}), "empty text is a row: %v", c)
		assert.False(t, shape.Same([]byte(`null`), nil), "%v", c)
	}
}

func TestIsMarker(t *testing.T) {
	lists := []struct {
		format string
		row    testRow
	}{{"raw", shop("id")}, {`"$data camel"`, shop("id")}, {"raw", single(KindText, "")}, {"raw", single(KindJSON, "")}, {"hutool", shop("id")}}
	const nowhere, inBareRows, everywhere = 0, 2, 5 // how many of the lists take it for one
	for stored, want := range map[string]int{
		``: everywhere, `""`: everywhere, " null\n": everywhere, nullValue: everywhere,
		`NONE`: inBareRows, `0`: inBareRows, `"-"`: inBareRows, `{}`: inBareRows, `[]`: inBareRows,
		`{"id":7}`: nowhere, `[7]`: nowhere,
	} {
		for i, list := range lists {
			f := mustParse(t, list.format, "")
			assert.Equal(t, i < want, f.IsMarker([]byte(stored), shapeOf(t, f, list.row)), "%q in %v", stored, list)
		}
	}
}

func TestHoldsNumber(t *testing.T) {
	for stored, want := range map[string]bool{
		`7`: true, `0`: true, `-12`: true, `38.50`: true, `1e3`: true,
		``: false, `-`: false, `007`: false, `7 `: false, `7a`: false, `"7"`: false, `[7]`: false,
	} {
		for format, bare := range map[string]bool{"raw": true, `"$data"`: true, `"$data string"`: false, "envelope": false} {
			assert.Equal(t, want && bare, mustParse(t, format, "").HoldsNumber([]byte(stored)), "%q in %s", stored, format)
		}
	}
}

func TestNamesMarker(t *testing.T) {
	for format, want := range map[string]bool{
		"envelope": true, " Envelope": true, "hutool": true, `{"d":"$data omit"}`: true, resiCacheTemplate: true, `"$data null-value"`: true,
		"raw": false, "keyv": false, "cachified": false, `"$data"`: false, withExpiry("millis"): false, envelopeTemplate: false,
	} {
		assert.Equal(t, want, mustParse(t, format, "").NamesMarker(), format)
	}
}
