package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

const plainRow = `{"id":7,"name":"tea"}`

var wrappedData = map[string]error{
	`"{\"id\":7}"`:                       errEmbeddedData,
	`"[{\"id\":7}]"`:                     errEmbeddedData,
	`{"@class":"a.B","id":7}`:            errTypedData,
	`{ "@type" : "a.B", "id":7}`:         errTypedData,
	`[{"@class":"a.B","id":7}]`:          errTypedData,
	`["java.util.ArrayList",[{"id":7}]]`: errTypedData,
	`{"id":7,"name":"old"}`:              nil,
	`{"@id":"x"}`:                        nil,
	`"[draft] tea"`:                      nil,
	`["tea",{"id":7}]`:                   nil,
	`["a.b","c.d"]`:                      nil,
}

func TestAnApplicationsTypeWrappedDataIsForeign(t *testing.T) {
	for data, want := range wrappedData {
		for expiry := int64(testExpiry); expiry < testExpiry+2; expiry++ {
			hutool := fmt.Sprintf(`{"data":%s,"expireTime":%d}`, data, expiry)
			for _, c := range []struct{ format, stored string }{
				{"hutool", hutool},
				{"hutool", fmt.Sprintf(`{ "expireTime": %d, "data": %s }`, expiry, data)},
				{"envelope", fmt.Sprintf(`{"version":"a","expireTime":%d,"data":%s}`, expiry, data)},
				{withExpiry("seconds"), fmt.Sprintf(`{"e":%d,"d":%s}`, expiry/1000, data)},
				{`{"$string":{"data":"$data","expireTime":"$expiry millis"}}`, rawjson.Quote(hutool)},
			} {
				f := mustParse(t, c.format, "")
				require.ErrorIs(t, f.Incompatible([]byte(c.stored), []byte(plainRow), Shape{}), want, c.stored)
				require.NoError(t, f.Incompatible([]byte(c.stored), []byte(data), Shape{}), "the query gives the same wrapping: %s", c.stored)
			}
		}
	}
	inner := mustParse(t, `{"d":"$data string"}`, "")
	assert.ErrorIs(t, inner.Incompatible([]byte(`{"d":"{\"@class\":\"a.B\"}"}`), []byte(plainRow), Shape{}), errTypedData)
	assert.NoError(t, mustParse(t, "raw", "").Incompatible([]byte(`[{"@type":"Thing"}]`), []byte(`[]`), Shape{}))
	assert.NoError(t, inner.Incompatible([]byte(`{"d":"{\"id\":7}"}`), []byte(plainRow), Shape{}))
}

func TestOurTypeWrappedDataYieldsToAnEditedQuery(t *testing.T) {
	for _, format := range []string{"envelope", "hutool", "cachified", withExpiry("seconds"), `{"d":"$data"}`, `{"$string":{"d":"$data","e":"$expiry millis"}}`} {
		f := mustParse(t, format, "")
		for data := range wrappedData {
			stored, written := f.Append(nil, []byte(data), testNow, testExpiry)
			assert.NoError(t, f.Incompatible(stored, []byte(plainRow), Shape{}), "%s", stored)
			value, err := f.Read(stored)
			require.NoError(t, err)
			assert.Equal(t, data, string(value.Data))
			assert.Equal(t, ownWriter(f), value.Writer, "%s", stored)
			probed, _ := f.ProbeExpiry(getRange(f, stored))
			assert.Equal(t, written, probed, "%s", stored)
		}
		stored, _ := f.Append(nil, []byte(plainRow), testNow, testExpiry)
		assert.False(t, strings.HasSuffix(string(stored), wrappingMark))
	}
}

func TestADeclaredClassIsCompatible(t *testing.T) {
	const row = `{"@class":"a.B","id":7}`
	assert.NoError(t, mustParse(t, `"$data class=a.B"`, "").Incompatible([]byte(row), []byte("{}"), Shape{}))
	f := mustParse(t, `{"d":"$data class=a.B","e":"$expiry millis"}`, "")
	assert.NoError(t, f.Incompatible([]byte(`{"e":1893553445123,"d":`+row+`}`), []byte("{}"), Shape{}))
	stored, _ := f.Append(nil, []byte(row), testNow, testExpiry)
	assert.False(t, strings.HasSuffix(string(stored), wrappingMark))
}
