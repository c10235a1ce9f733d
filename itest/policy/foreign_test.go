package policy

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// javaString is a short string as Java serializes it.
func javaString(text string) string { return "\xac\xed\x00\x05t\x00" + string(rune(len(text))) + text }

func binaryValuesAreForeign(l *list) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write([]byte("old"))
	require.NoError(l.T, err)
	require.NoError(l.T, writer.Close())

	const ordinary = 7
	l.create(ordinary)
	l.sql("DELETE FROM @ WHERE id IN (2, 4, 6)")
	l.write("old", noTTL, ordinary)
	l.write(zipped.String(), noTTL, 1, 2)
	l.write(zipped.String(), day, 3, 4)
	l.write(javaString("old"), noTTL, 5, 6)
	binary := upTo(6)
	values, expiries := l.values(binary...), l.expiries(binary...)
	untouched := func() bool { return slices.Equal(values, l.values(binary...)) }

	l.start(often)
	l.rename("new")
	if l.warmed() {
		result := l.startWarm().Result()
		require.Equal(l.T, summary{Total: 7, Changed: 1, Foreign: 6}, l.summaryOf(result.Stdout))
		require.Equal(l.T, 1, result.Code)
	} else {
		l.refreshed("the ordinary key holds new", func() bool { return l.hold("new", ordinary) })
		l.Throughout(often.period(), "the binary values stay", untouched)
		l.awaitStatus("6 foreign keys", func(s listStatus) bool { return s.State == "foreign" && s.Foreign == 6 })
	}
	require.Equal(l.T, values, l.values(binary...))
	require.Equal(l.T, expiries, l.expiries(binary...))
}

// In these two, the last change is from what an application's wrapper or serializer would
// have stored for the next value. Only a runner, which remembers its data, can tell.
func ownWrapperLikeValueIsRefreshed(l *list) {
	l.ownValueIsRefreshed("jsonb",
		`{"rule":{"off":10},"valid_until":1893553445123}`, `{"rule":{"off":20}}`,
		`{"rule":{"off":25},"valid_until":1893553445123}`, `{"data":{"off":30},"expireTime":1893553445123}`, `{"off":40}`)
}

func ownJavaObjectIsRefreshed(l *list) {
	l.ownValueIsRefreshed("bytea", "plain text", javaString("one"), javaString("two"), "plain text")
}

// ownValueIsRefreshed gives a value column of that type each of the values in turn.
func (l *list) ownValueIsRefreshed(columnType string, values ...string) {
	l.create(1)
	l.sql("ALTER TABLE @ ALTER name TYPE " + columnType + " USING NULL")
	commit := func(value string) { l.sql("UPDATE @ SET name = $1", []byte(value)) }
	holds := func(value string) func() bool {
		return func() bool { return strings.ReplaceAll(l.value(1), " ", "") == strings.ReplaceAll(value, " ", "") }
	}
	if l.warmed() {
		values = values[:len(values)-1]
	}
	commit(values[0])
	// A takeover must not outlast the key, or a fill would do the refresh's work.
	l.register(pace{20 * time.Second, 16 * time.Second})
	l.refreshed("the first value", holds(values[0]))
	l.awaitDriver()
	for _, value := range values[1:] {
		commit(value)
		l.refreshed("the key holds "+value, func() bool {
			require.NotEqual(l.T, absent, l.value(1), "the key was left to expire")
			require.Zero(l.T, l.ShardReport(l.name, 0).Foreign, "preheatd's own value counts as foreign")
			return holds(value)()
		})
	}
}
