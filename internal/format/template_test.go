package format

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNamesAndTheirProperties(t *testing.T) {
	for format, want := range map[string]struct {
		expiry, persistent bool
		slack              int64
	}{
		"Envelope":                   {true, false, 0},
		" HUTOOL\r\n":                {true, true, 2},
		"RAW":                        {false, false, 0},
		`"$data camel"`:              {false, false, 0},
		"\n" + withExpiry("seconds"): {true, false, 1000},
	} {
		f := mustParse(t, format, "")
		assert.Equal(t, want.expiry, f.HasExpiry(), format)
		assert.Equal(t, want.persistent, f.Persistent(), format)
		assert.Equal(t, want.slack, f.Slack(), format)
	}
}

func TestBadFormatsNameTheCause(t *testing.T) {
	for format, reason := range map[string]string{
		``:                              "choose from raw, envelope",
		`json`:                          `unknown format "json"`,
		`{"d":$data}`:                   "invalid character '$'",
		`{"e":"$expiry millis"}`:        `no "$data"`,
		`["$data","$data"]`:             "$data occurs twice",
		`{"d":"$data","d":1}`:           `"d" occurs twice`,
		`{"d":"$dat"}`:                  `at "d": unknown slot "$dat"`,
		`"$data snake"`:                 `unknown option "snake"`,
		`"$data class-key=@type"`:       "needs class",
		`"$data omit"`:                  "omit needs a field",
		`{"d":"$data omit null-value"}`: "exclude",
		`["$data","$any"]`:              "needs a value",
		`["$data","$any nope"]`:         "JSON value",
		`["$data","$version long"]`:     "number or uuid",
		`["$data","$ttl millis"]`:       "need each other",
		`["$data","$ttl days"]`:         "millis or seconds",
		`{"d":{"$string":"$data"}}`:     "only key",
		withExpiry(""):                  "choose from millis",
		withExpiry("array"):             "time zone",
		strings.Repeat("[", 1<<20):      "limit of 64 KiB",
		`["$data"` + strings.Repeat(",1", 64) + `]`:                   "limit",
		strings.Repeat("[", 17) + `"$data"` + strings.Repeat("]", 17): "limit",
		`{"w":{"d":"$data omit=w","e":"$expiry millis"}}`:             "no other slot",
	} {
		_, err := Parse(format, "")
		assert.ErrorContains(t, err, reason, "%.60s", format)
	}
	for _, name := range []string{"Mars/Olympus", "Local", "+08:00"} {
		_, err := Parse("raw", name)
		assert.ErrorContains(t, err, "unknown time zone")
	}
}

func TestNoRowForms(t *testing.T) {
	for format, want := range map[string]string{
		"envelope":        `^{"version":"\w+","expireTime":1893553445123,"data":null}$`,
		"hutool":          `^{"expireTime":\d{13}}$`,
		"keyv":            `^{"value":null,"expires":\d{13}}$`,
		resiCacheTemplate: `CachedValue","ttl":600,"createdTime":1893552845123,`,
		`{"d":"$data null-value","e":"$expiry seconds"}`: `^{"d":` + nullValue + `,"e":1893553445}$`,
	} {
		stored, _ := mustParse(t, format, "").Append(nil, nil, testNow, testExpiry)
		assert.Regexp(t, want, string(stored))
	}
}
