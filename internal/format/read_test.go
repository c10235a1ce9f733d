package format

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

func TestForeignValuesSayWhyWithoutQuoting(t *testing.T) {
	for _, c := range []struct{ format, stored, reason string }{
		{"envelope", `secret`, "not JSON"},
		{"envelope", `"secret"`, "not the kind of JSON"},
		{"envelope", `{"secret":1}`, "field that the format lacks"},
		{"envelope", `{"data":"secret","expireTime":1893553445123}`, `"version" is missing`},
		{"envelope", `{"version":"secret"}`, "neither"},
		{"envelope", `{"version":"a","expireTime":1,"data":"secret"} x`, "not JSON"},
		{"envelope", `{"version":"a","expireTime":1,"data":{"secret":01}}`, "not JSON"},
		{"envelope", "{\"version\":\"a\",\"expireTime\":1,\"data\":\"secret\xc4\"}", "binary"},
		{"hutool", `{"data":"secret","expireTime":1,"expireTime":1893553445123}`, `"expireTime" occurs twice`},
		{"hutool", `{"data":"secret","d\u0061ta":2,"expireTime":1893553445123}`, `"data" occurs twice`},
		{"hutool", `{"data":"secret","expireTime":1893553445}`, "not a time in the layout millis"},
		{"hutool", `{"data":"secret","expireTime":1893553445123456}`, "not a time"},
		{"hutool", `{"data":"secret","expireTime":1e999}`, "not a time"},
		{"cachified", `{"value":1,"metadata":{"ttl":"secret","createdTime":1}}`, `"metadata.ttl" is not a lifetime`},
		{withExpiry("seconds"), `{"e":1893553445123,"d":"secret"}`, "not a time"},
		{withExpiry("local"), `{"e":"2030-01-02T03:04:05Z","d":"secret"}`, "not a time"},
		{withExpiry("iso"), `{"e":"2030-01-02T03:04:05","d":"secret"}`, "not a time"},
		{withExpiry("array"), `{"e":[2030,2,30,1,1],"d":"secret"}`, "not a time"},
		{withExpiry("array"), `{"e":[2030,2,3],"d":"secret"}`, "not a time"},
		{`{"@class":"a.B","d":"$data"}`, `{"@class":"secret","d":1}`, "differs"},
		{`["$expiry millis","$data"]`, `[1893553445123]`, "fewer elements"},
		{`{"d":"$data string"}`, `{"d":"secret"}`, "not JSON"},
		{`{"$string":{"d":"$data"}}`, `{"d":"secret"}`, "held in a string"},
		{"hutool", "\xac\xed\x00\x05secret", "Java"},
	} {
		_, err := mustParse(t, c.format, shanghai).Read([]byte(c.stored))
		require.ErrorContains(t, err, c.reason, c.stored)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestValuesThatApplicationsWrite(t *testing.T) {
	row := []byte(`{"id":7}`)
	for _, c := range []struct {
		format, stored string
		want           Value
	}{
		{"envelope", `{"data":{"id":7},"version":3,"expireTime":1.893553445123E12}`, Value{Data: row, Expiry: testExpiry}},
		{"envelope", `{"version":"a","expireTime":null,"data":{"id":7}}`, Value{Data: row}},
		{"envelope", `{"version":"a","expireTime":-1,"data":{"id":7}}`, Value{Data: row}},
		{"envelope", `{"version":"a","expireTime":1,"data":null}`, Value{Expiry: 1}},
		{"envelope", `null`, Value{}},
		{"hutool", "{ \"@class\" : \"org.springframework.cache.support.NullValue\" }\n", Value{}},
		{"keyv", `{"value":{"id":7}}`, Value{Data: row}},
		{"cachified", `{"value":{"id":7},"metadata":{"ttl":null,"swr":0,"createdTime":5,"traceId":"t"}}`, Value{Data: row, Created: 5}},
		{withExpiry("offset"), `{"d":{"id":7},"e":"2030-01-02T11:04:05.1239+0800"}`, Value{Data: row, Expiry: testExpiry}},
		{`{"e":["java.util.Date","$expiry millis"],"d":"$data"}`, `{"e":null,"d":{"id":7}}`, Value{Data: row}},
		{`{"d":"$data string"}`, `{"d":"{\u0022id\u0022:7}"}`, Value{Data: row}},
		{`{"d":"$data string"}`, `{"d":"null"}`, Value{}},
		{"raw", "", Value{Data: []byte{}}},
		{"raw", "\x00\xff", Value{Data: []byte("\x00\xff")}},
	} {
		value, err := mustParse(t, c.format, "").Read([]byte(c.stored))
		require.NoError(t, err, c.stored)
		c.want.Writer, c.want.Settled = value.Writer, value.Settled // see TestAnEditIsNotOwn
		assert.Equal(t, c.want, value, c.stored)
	}
}

func TestAnOwnEnvelopeIsDueOnceInAnotherFormat(t *testing.T) {
	stored, _ := envelope.Append(nil, []byte(`{"id":7}`), testNow, testExpiry)
	value, err := mustParse(t, "hutool", "").Read(stored)
	require.NoError(t, err)
	assert.Equal(t, Value{Data: []byte(`{"id":7}`), Writer: Preheatd}, value)
	assert.NoError(t, mustParse(t, "raw", "").Incompatible(stored, []byte(`{"id":7}`), Shape{}))

	edited := []byte(strings.Replace(string(stored), `"id":7`, `"id":8`, 1))
	_, err = mustParse(t, "hutool", "").Read(edited)
	assert.Error(t, err)
	assert.Error(t, mustParse(t, "raw", "").Incompatible(edited, []byte(`{"id":7}`), Shape{}))
}

func TestLimits(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	for _, format := range []string{"envelope", resiCacheTemplate, `{"d":"$data string"}`} {
		f := mustParse(t, format, shanghai)
		for depth, want := range map[int]error{rawjson.MaxDepth: nil, rawjson.MaxDepth + 1: rawjson.ErrTooDeep, 1 << 20: rawjson.ErrTooDeep} {
			stored, _ := f.Append(nil, nested(depth), testNow, testExpiry)
			assert.ErrorIs(t, f.CheckLimits(stored), want)
			_, err := f.Read(append([]byte(" "), stored...)) // as an application wrote it, with no version to go by
			assert.ErrorIs(t, err, want)
		}
	}
	raw, large := mustParse(t, "raw", ""), make([]byte, MaxValueBytes+1)
	_, err := raw.Read(large)
	assert.ErrorIs(t, err, errTooLarge)
	assert.ErrorIs(t, raw.CheckLimits(large), errTooLarge)
	_, err = raw.Read(large[1:])
	assert.NoError(t, err)
}

func TestIncompatible(t *testing.T) {
	const row = `{"id":7,"name":"tea"}`
	for _, c := range []struct {
		stored, data string
		want         error
	}{
		{`{"id":7,"name":"old"}`, row, nil},
		{``, row, nil},
		{`old text`, `new text`, nil},
		{`old text`, `[draft] new text`, nil},
		{"\x01\xff", "\x02\xfe", nil},
		{`{"id":7,"data":{},"expires_at":1}`, row, nil},
		{`{"code":"A","expires_at":1}`, `{"code":"A"}`, nil},
		{`{"value":5,"expires_at":1}`, `{"value":6,"expires_at":null}`, nil},
		{`{"@class":"a.B","id":7}`, `{"@class":"a.B","id":8}`, nil},
		{"\x1f\x8b\x08", row, errBinaryData},
		{`old text`, row, errNotJSONData},
		{`{"id":7`, row, errNotJSONData},
		{`{"shop":{"id":7},"valid_until":1}`, row, errWrapper},
		{`{"value":"tea","expires":1}`, `tea`, errWrapper},
		{`"{\"id\":7}"`, row, errEmbeddedData},
		{`{"@class":"a.B","id":7}`, row, errTypedData},
	} {
		for _, format := range []string{"raw", `"$data camel"`} {
			assert.ErrorIs(t, mustParse(t, format, "").Incompatible([]byte(c.stored), []byte(c.data), Shape{}), c.want, c.stored)
		}
		assert.NoError(t, envelope.Incompatible([]byte(c.stored), []byte(c.data), Shape{}))
	}
}

func TestWhatAColumnCouldHaveHeldIsCompatible(t *testing.T) {
	const rule, java, gzip = `{"rule":{"min":1},"valid_until":"2030-01-02"}`, javaStreamMagic + "sr", "\x1f\x8b\x08"
	whole := Shape{Example: []byte(`{"rule":null,"valid_until":null}`)}
	for _, c := range []struct {
		stored, data string // "" is no row
		shape        Shape
		want         error
	}{
		{rule, `{"rule":{"min":1}}`, Shape{}, nil},
		{rule, `{"other":1}`, Shape{}, nil},
		{rule, ``, Shape{}, nil},
		{rule, `{"rule":null,"valid_until":null}`, whole, nil},
		{rule, ``, whole, nil},
		{rule, `{"min":2}`, Shape{}, errWrapper},
		{`{"data":{"data":1,"n":2},"expires":1}`, `{"data":3,"n":4}`, Shape{}, errWrapper},
		{`{"data":null,"expires":1}`, ``, whole, errWrapper},
		{java, java + "x", Shape{Content: Bytes}, nil},
		{java, ``, Shape{Content: Bytes}, nil},
		{java, `plain`, Shape{Content: Bytes}, errJavaStream},
		{gzip, `plain`, Shape{Content: Bytes}, nil},
		{gzip, `plain`, Shape{Content: Text}, errBinaryData},
		{gzip, ``, Shape{Content: Text}, errBinaryData},
		{`hi`, `{"a":1}`, Shape{Content: Text}, nil},
		{`NONE`, ``, Shape{}, errNotJSONData},
	} {
		var data []byte
		if c.data != "" {
			data = []byte(c.data)
		}
		assert.ErrorIs(t, mustParse(t, "raw", "").Incompatible([]byte(c.stored), data, c.shape), c.want, "%q by %q", c.stored, c.data)
	}
}

func TestSameData(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`{"a":1,"b":[38.50,"é/"]}`, ` { "b" : [3.85E1, "\u00e9\/"], "\u0061" : 1.0 }`, true},
		{`{"a":null,"b":{"c":null}}`, `{"b":{}}`, true},
		{`[0,100,0.01]`, `[-0.0,1e2,1E-2]`, true},
		{`"2030-01-01T09:15:00.000"`, `"2030-01-01T09:15:00"`, true},
		{`"2030-01-01T09:15:00.120Z"`, `"2030-01-01T09:15:00.12Z"`, true},
		{`"2030-01-01T09:15:00.120Z"`, `"2030-01-01T09:15:00.121Z"`, false},
		{`9007199254740993`, `9007199254740992`, false},
		{`1e99999999999`, `1e99999999998`, false},
		{`10`, `1`, false},
		{`-1`, `1`, false},
		{`1`, `"1"`, false},
		{`[1,2]`, `[2,1]`, false},
		{`[1,2]`, `[12]`, false},
		{`[null]`, `[]`, false},
		{`{}`, `[]`, false},
		{`{"a":"null"}`, `{}`, false},
		{`{"a":1,"a":2}`, `{"a":2,"a":1}`, false},
		{`{"a":1,"a":null}`, `{"a":1}`, false},
		{`{"id":1,"n":38.50,"t":"é"}`, `{"id":1,"n":38.5,"t":"\u00e9"}`, true},
		{`{"id":1,"t":"2030-01-01T09:15:00.120Z"}`, `{"id":1,"t":"2030-01-01T09:15:00.12Z"}`, true},
		{`{"id":1,"n":1,"t":"a"}`, `{"id":1,"n":1e0,"t":"a"}`, true},
		{`{"id":1,"n":1}`, `{"id":1,"n":12}`, false},
		{`{"id":1,"t":"a"}`, `{"id":1,"t":"b"}`, false},
		{`{"id":1,"t":"a"}`, `{"id":1,"t":`, false},
		{`plain text`, `plain text`, true},
		{`plain text`, `plain  text`, false},
		{``, `null`, false},
	} {
		assert.Equal(t, c.same, SameData([]byte(c.a), []byte(c.b)), "%s and %s", c.a, c.b)
		assert.Equal(t, c.same, SameData([]byte(c.b), []byte(c.a)), "%s and %s", c.b, c.a)
	}
}
