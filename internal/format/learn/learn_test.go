package learn

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// What a learned format writes must be what the application wrote.
func TestLearnReproducesTheSamples(t *testing.T) {
	samples := loadSamples(t)
	rows := map[string]Row{
		"hutool-list":             single(format.KindJSON, `[{"avgPrice":38.5,"updateTime":1893460500000,"name":"青石茶馆","typeId":2,"id":7}]`),
		"resicache-list":          single(format.KindJSON, `["a","b"]`),
		"resicache-direct-string": single(format.KindText, "tea"),
		"resicache-wrapper-array": single(format.KindText, "tea"),
		"go-rfc3339nano":          shop("id", "name"),
	}
	for _, name := range strings.Fields(`hutool-millis hutool-data-as-string hutool-bare-row jackson-array7 jackson-array6
		jackson-iso-nanos jackson-iso-no-fraction spring-class-property spring-double-encoded fastjson1-iso fastjson1-type
		fastjson2-space resicache-pojo`) {
		rows[name] = wholeShop()
	}
	for _, name := range strings.Fields(`jackson-space-pattern jackson-instant-decimal-seconds jackson-instant-iso
		jackson-date-iso spring-class-date-map node-cachified`) {
		rows[name] = shop("id")
	}
	for name, s := range samples {
		row, learnable := rows[name]
		if !learnable {
			row = wholeShop()
		}
		learned, err := Format([]byte(s.Value), row, testNow, shanghai)
		if !learnable {
			assert.Error(t, err, "%s gave %s", name, learned)
			continue
		}
		require.NoError(t, err, name)
		f := mustParse(t, learned, shanghai)
		live, err := f.Read([]byte(s.Value))
		require.NoError(t, err, name)
		assert.Equal(t, max(0, s.Expires.UnixMilli()), live.Expiry, name)
		data := encodeRow(t, f, row)
		assert.True(t, format.SameData(live.Data, data), "%s: %s writes %s", name, learned, data)
	}
}

func TestLearnFromStructure(t *testing.T) {
	tea, bigList := shop("id", "type_id"), "["+strings.Repeat(`{"a":1,"b":2},`, 40_000)+`{"a":1,"b":2}]`
	for _, c := range []struct {
		live string
		row  Row
		want string
	}{
		{`{"version":"v1","expireTime":1893553445123,"data":{"id":1,"type_id":1}}`, tea, "envelope"},
		{`{"expireTime":1893553445123, "data":{"typeId":1,"id":1}}`, tea, "hutool"},
		{`{"value":{"id":1,"type_id":1},"expires":1893553445123}`, tea, "keyv"},
		{`{"value":` + bigList + `,"metadata":{"ttl":1234,"swr":0,"createdTime":1893552845123}}`, single(format.KindJSON, `[{"a":5,"b":6}]`), "cachified"},
		{`{"id":1,"type_id":1}`, Row{Columns: tea.Columns}, "raw"},
		{`{"a":1}`, single(format.KindText, `{"a":2}`), "raw"},
		{`"old"`, single(format.KindText, "tea"), `"$data"`},
		{`an older text`, single(format.KindText, "tea"), "raw"},
		{`{"id":1,"typeId":1}`, tea, `"$data camel"`},
		{`{"data":{"id":1,"type_id":1},"expireTime":1893553445123}`, tea, `{"data":"$data omit","expireTime":"$expiry millis persistent"}`},
		{
			`{"kopf":{"bis":1893553445,"von":1893552000,"art":"$x"},"rumpf":{"zeile":{"id":1,"typeId":1}}}`, tea,
			`{"kopf":{"bis":"$expiry seconds","von":"$now seconds","art":"$$x"},"rumpf":{"zeile":"$data camel"}}`,
		},
		{
			`{"shop":{"id":1,"type_id":1},"cached_at":"2030-01-02T02:50:00Z","max_age":900,"rev":"a1b2","hits":17}`, tea,
			`{"shop":"$data","cached_at":"$created iso-seconds","max_age":"$ttl seconds","rev":"$version","hits":"$any 0"}`,
		},
		{
			`{"x":{"id":1,"type_id":1},"at":1893552845123,"ttlMs":777,"token":"123e4567-e89b-42d3-a456-426614174000"}`, tea,
			`{"x":"$data","at":"$created millis","ttlMs":"$ttl millis","token":"$version uuid"}`,
		},
		{`["1893553445123",{"id":1,"type_id":1}]`, tea, `["$expiry millis-text","$data"]`},
		{`[{"id":1,"type_id":1},1893553445]`, tea, `["$data","$expiry seconds"]`},
		{`{"w":["a.Shop",{"id":1}],"exp":1000000000}`, shop("id"), `{"w":"$data wrap=a.Shop","exp":"$expiry seconds"}`},
		{`{"t":1893553445,"s":"stale"}`, single(format.KindText, "tea"), `{"t":"$expiry seconds","s":"$data"}`},
		{`{"t":1893553445,"r":{"body":"stale","ok":true}}`, single(format.KindText, "tea"), `{"t":"$expiry seconds","r":{"body":"$data","ok":true}}`},
		{`{"t":1893553445,"r":{"a":1}}`, single(format.KindJSON, `{"a":2}`), `{"t":"$expiry seconds","r":"$data"}`},
		{`{"t":1893553445,"r":{"seen_at":"2030-01-02T03:04:05.1Z"}}`, shop("seen_at"), `{"t":"$expiry seconds","r":"$data times=iso"}`},
		{`{"t":"2030-01-02T03:04:05.1Z","r":{"seen_at":"2030-01-02T03:04:05Z"}}`, shop("seen_at"), `{"t":"$expiry iso","r":"$data times=iso-seconds"}`},
	} {
		learned, err := Format([]byte(c.live), c.row, testNow, "")
		assert.NoError(t, err, "%.200s", c.live)
		assert.Equal(t, c.want, learned, "%.200s", c.live)
	}
}

func TestLearnRefusesWithTheReason(t *testing.T) {
	id := shop("id")
	for _, c := range []struct {
		live   string
		row    Row
		reason string
	}{
		{`{"a":1893553445,"b":1893553999,"d":{"id":1}}`, id, `both "a" and "b" could be the expiry`},
		{`{"expires":1893553445,"b":1893553999,"d":{"id":1}}`, id, `"b" is a second time in the future`},
		{`{"t":1800000000,"d":{"id":1}}`, id, "ambiguous"},
		{`{"t":1893553445,"old":{"id":1},"new":{"id":1}}`, id, `both "old" and "new" could be the data`},
		{`{"t":1893553445,"t":1893553445,"d":{"id":1}}`, id, "occurs twice"},
		{`{"created":1893552845123,"ttl":432000,"d":{"id":1}}`, id, "seconds or in milliseconds"},
		{`{"created":1893552845123,"ttlMinutes":10,"d":{"id":1}}`, id, "unit"},
		{`{"t":"2030-01-02T11:04:05","d":{"id":1}}`, id, "time zone"},
		{`{"t":1893553445123,"d":{"update_time":1893460500000}}`, shop("update_time"), "time zone"},
		{`{"t":1893553445123,"d":{"seen_at":"2030-01-02T11:04:05"}}`, shop("seen_at"), "time zone"},
		{`{"t":1893553445123,"d":{"seen_at":"Jan 2, 2030"}}`, shop("seen_at"), "format it in the query"},
		{`{"t":1893553445,"d":{"id":1,"score":2}}`, id, `does not supply: "score"`},
		{`{"t":1893553445,"d":{"id":1},"checksum":"ab"}`, id, `"checksum" beside the data`},
		{`{"t":1893553445,"d":{"id":1}}`, shop("id", "name"), `strict reader would reject: "name"`},
		{`{"t":1893553445,"d":{"id":1,"name":null}}`, shop("id", "name", "note"), `strict reader would reject: "note"`},
		{`{"t":1893553445,"d":{"id":"1"}}`, id, `"id" is a string in the value but a number from the query`},
		{`{"t":1893553445,"d":[{"id":1},{"id":2}]}`, id, "json_agg"},
		{`{"t":1893553445,"d":{"a":1,"b":2}}`, single(format.KindJSON, `{"a":1}`), `does not supply: "b"`},
		{`{"t":1893553445,"d":{"@class":"a.B","id":1,"avg_price":null}}`, shop("id", "avg_price"), "hides"},
		{`{"t":1893553445,"a":"x","b":"y"}`, single(format.KindText, "tea"), "ambiguous"},
		{`{"expires":null,"d":{"id":1}}`, id, "is null"},
		{`s:3:"tea";`, single(format.KindText, "tea"), "not JSON"},
		{`""`, id, "no row"},
	} {
		learned, err := Format([]byte(c.live), c.row, testNow, "")
		assert.ErrorContains(t, err, c.reason, "%s gave %s", c.live, learned)
	}
}

func TestLearnFindsRandomTemplatesAgain(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	nest := func(slot string) string {
		for range r.IntN(3) {
			slot = fmt.Sprintf(`{"f%d":%s}`, r.IntN(99), slot)
		}
		return slot
	}
	row := shop("id", "name", "type_id", "avg_price", "note", "update_time", "seen_at")
	layouts := timelayout.All(timelayout.Zone{})
	for range 300 {
		data := "$data" + []string{"", " camel"}[r.IntN(2)] + []string{"", " class=a.B", " wrap=a.B", " string"}[r.IntN(4)]
		fields := []string{`"p":` + nest(rawjson.Quote(data)), `"q":` + nest(`"$expiry `+layouts[r.IntN(len(layouts))].Name+`"`), `"k":"shop"`}
		r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
		template := "{" + strings.Join(fields, ",") + "}"
		f := mustParse(t, template, shanghai)
		live, _ := f.Append(nil, encodeRow(t, f, row), testNow, testExpiry)
		learned, err := Format(live, row, testNow, shanghai)
		require.NoError(t, err, "%s", live)
		require.Equal(t, template, learned)
	}
}

func FuzzLearn(f *testing.F) {
	for _, s := range loadSamples(f) {
		f.Add([]byte(s.Value))
	}
	rows := []Row{shop("id"), wholeShop(), single(format.KindText, "tea"), single(format.KindJSON, `[{"id":7}]`), single(format.KindJSON, `{"id":7}`)}
	f.Fuzz(func(t *testing.T, live []byte) {
		for _, row := range rows {
			if template, err := Format(live, row, testNow, "UTC"); err == nil {
				learned := mustParse(t, template, "UTC")
				_, err = learned.Read(live)
				require.NoError(t, err, template)
				stored, _ := learned.Append(nil, encodeRow(t, learned, row), testNow, testExpiry)
				_, err = learned.Read(stored)
				require.NoError(t, err, template)
			}
		}
	})
}

func TestManualHasTheResiCacheTemplate(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/formats.md")
	require.NoError(t, err)
	assert.Contains(t, regexp.MustCompile(`\r?\n `).ReplaceAllString(string(manual), ""), resiCacheTemplate)
}
