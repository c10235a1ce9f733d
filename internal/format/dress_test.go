package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const plainRow = `{"id":7,"name":"tea"}`

var dressedData = map[string]error{
	`"{\"id\":7}"`:                       errClashEmbedded,
	`"[{\"id\":7}]"`:                     errClashEmbedded,
	`{"@class":"a.B","id":7}`:            errClashTyped,
	`{ "@type" : "a.B", "id":7}`:         errClashTyped,
	`[{"@class":"a.B","id":7}]`:          errClashTyped,
	`["java.util.ArrayList",[{"id":7}]]`: errClashTyped,
	`{"id":7,"name":"old"}`:              nil,
	`{"@id":"x"}`:                        nil,
	`"[draft] tea"`:                      nil,
	`["tea",{"id":7}]`:                   nil,
	`["a.b","c.d"]`:                      nil,
}

func TestAnApplicationsDressedDataIsForeign(t *testing.T) {
	for data, want := range dressedData {
		// Every remainder of the expiry, so one of them matches the seal by chance.
		for expiry := int64(testExpiry); expiry < testExpiry+SealSpan; expiry++ {
			hutool := fmt.Sprintf(`{"data":%s,"expireTime":%d}`, data, expiry)
			for _, c := range []struct{ format, stored string }{
				{"hutool", hutool},
				{"hutool", fmt.Sprintf(`{ "expireTime": %d, "data": %s }`, expiry, data)},
				{"envelope", fmt.Sprintf(`{"version":"a","expireTime":%d,"data":%s}`, expiry, data)},
				{withExpiry("seconds"), fmt.Sprintf(`{"e":%d,"d":%s}`, expiry/1000, data)},
				{`{"$string":{"data":"$data","expireTime":"$expiry millis"}}`, quote(hutool)},
			} {
				f := mustParse(t, c.format, "")
				require.ErrorIs(t, f.Clash([]byte(c.stored), []byte(plainRow)), want, c.stored)
				require.NoError(t, f.Clash([]byte(c.stored), []byte(data)), "the query gives the same dress: %s", c.stored)
			}
		}
	}
	inner := mustParse(t, `{"d":"$data string"}`, "")
	assert.ErrorIs(t, inner.Clash([]byte(`{"d":"{\"@class\":\"a.B\"}"}`), []byte(plainRow)), errClashTyped)
	assert.NoError(t, mustParse(t, "raw", "").Clash([]byte(`[{"@type":"Thing"}]`), []byte(`[]`)))
	assert.NoError(t, inner.Clash([]byte(`{"d":"{\"id\":7}"}`), []byte(plainRow)))
}

func TestOurDressedDataYieldsToAnEditedQuery(t *testing.T) {
	for _, format := range []string{"envelope", "hutool", "cachified", withExpiry("seconds"), `{"d":"$data"}`, `{"$string":{"d":"$data","e":"$expiry millis"}}`} {
		f := mustParse(t, format, "")
		for data := range dressedData {
			stored, written := f.Append(nil, []byte(data), testNow, testExpiry)
			assert.NoError(t, f.Clash(stored, []byte(plainRow)), "%s", stored)
			value, err := f.Read(stored)
			require.NoError(t, err)
			assert.Equal(t, data, string(value.Data))
			assert.Equal(t, f.HasExpiry(), value.Own, "%s", stored)
			glanced, _ := f.Glance(getRange(f, stored))
			assert.Equal(t, written, glanced, "%s", stored)
		}
		stored, _ := f.Append(nil, []byte(plainRow), testNow, testExpiry)
		assert.False(t, strings.HasSuffix(string(stored), dressMark))
	}
}

func TestADeclaredClassIsNoClash(t *testing.T) {
	const row = `{"@class":"a.B","id":7}`
	assert.NoError(t, mustParse(t, `"$data class=a.B"`, "").Clash([]byte(row), []byte("{}")))
	f := mustParse(t, `{"d":"$data class=a.B","e":"$expiry millis"}`, "")
	assert.NoError(t, f.Clash([]byte(`{"e":1893553445123,"d":`+row+`}`), []byte("{}")))
	stored, _ := f.Append(nil, []byte(row), testNow, testExpiry)
	assert.False(t, strings.HasSuffix(string(stored), dressMark))
}

func TestDifferences(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{`{"a":1,"b":null}`, `{"a":1.0}`, ``},
		{`{"a":1,"b":{"c":[1,2]},"x":0}`, `{"b":{"c":[1,3]},"a":1,"y":"n"}`, `b.c.1:2>3 x:0> y:>"n" `},
		{`[1,2,3,4,5]`, `[0,0,0,0,0]`, `0:1>0 1:2>0 2:3>0 `},
		{`[null]`, `[]`, `:[null]>[] `},
		{`{"a":1}`, `[1]`, `:{"a":1}>[1] `},
		{`old`, `new`, `:old>new `},
	} {
		var got strings.Builder
		for _, d := range Differences([]byte(c.a), []byte(c.b), 3) {
			fmt.Fprintf(&got, "%s:%s>%s ", d.Path, d.A, d.B)
		}
		assert.Equal(t, c.want, got.String())
	}
}
