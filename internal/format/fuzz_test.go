package format

import (
	"encoding/json"
	"errors"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

func FuzzRead(f *testing.F) {
	var formats []*Format
	for _, template := range testTemplates() {
		format := mustParse(f, template, "America/New_York")
		formats = append(formats, format)
		stored, _ := format.Append(nil, []byte(`{"id":7,"a":[-1.5e3,true,"\u00e9\n"]}`), testNow, testExpiry)
		f.Add(stored)
	}
	for _, s := range loadSamples(f) {
		f.Add([]byte(s.Value))
	}
	raw := mustParse(f, "raw", "")
	f.Fuzz(func(t *testing.T, stored []byte) {
		valid := json.Valid(stored) && utf8.Valid(stored)
		if err := rawjson.Check(stored); !errors.Is(err, rawjson.ErrTooDeep) {
			require.Equal(t, valid, err == nil, "the scanner disagrees with encoding/json")
			require.Equal(t, valid, SameData(stored, append([]byte(" "), stored...)))
		}
		_ = raw.Incompatible(stored, []byte("{}"), Shape{})
		for _, format := range formats {
			_ = format.Incompatible(stored, []byte("{}"), Shape{})
			expiry, probed := format.ProbeExpiry(getRange(format, stored))
			value, err := format.Read(stored)
			if err != nil {
				continue
			}
			require.True(t, valid || len(rawjson.TrimSpace(stored)) == 0)
			require.True(t, value.Data == nil || json.Valid(value.Data))
			require.True(t, !probed || expiry == value.Expiry, "ProbeExpiry disagrees with Read for %s", format.root.Text)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, template := range testTemplates() {
		f.Add(template)
	}
	f.Fuzz(func(t *testing.T, template string) {
		format, err := Parse(template, "UTC")
		if err != nil || format.raw {
			return
		}
		for _, data := range [][]byte{[]byte(`{"id":7}`), nil} {
			if data == nil && !format.HasExpiry() {
				continue
			}
			stored, written := format.Append(nil, data, testNow, testExpiry)
			value, err := format.Read(stored)
			require.NoError(t, err, "%s", stored)
			require.Equal(t, Value{Data: data, Expiry: written, Created: value.Created, Writer: ownWriter(format)}, value, "%s", stored)
			if expiry, ok := format.ProbeExpiry(getRange(format, stored)); ok {
				require.True(t, data != nil && expiry == written, "%s", stored)
			}
		}
	})
}
