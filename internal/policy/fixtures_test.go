package policy_test

import (
	"fmt"
	"strconv"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
)

// Times are in milliseconds, as in the package.
const (
	second = int64(1000)
	hour   = 3600 * second
	epoch  = int64(1_800_000_000_001)
)

// row is one state of an id's row. Any positive number is data.
type row int

const (
	noRow   row = 0
	foreign row = -1 // in a key only
)

// layout is a format, with what its query and its application make of a row.
type layout struct {
	name   string
	format *format.Format
	shape  format.Shape
	// ours is the query's data, and theirs the application's whole value.
	ours, theirs string
	step         int64 // of the expiry in theirs; 0 if it has none
}

var (
	wholeRow = format.Shape{Example: []byte(`{"id":null,"n":null}`)}

	envelope  = layout{"envelope", parse("envelope"), wholeRow, `{"id":1,"n":%d}`, `{"version":"v","expireTime":%[2]d,"data":{"n":%[1]d,"id":1}}`, 1}
	hutool    = layout{"hutool", parse("hutool"), wholeRow, `{"id":1,"n":%d}`, `{"data":{"id":1,"n":%d},"expireTime":%d}`, 1}
	keyv      = layout{"keyv", parse("keyv"), wholeRow, `{"id":1,"n":%d}`, `{"value":{"n":%d,"id":1},"expires":%d}`, 1}
	inSeconds = layout{"seconds", parse(`{"d":"$data","e":"$expiry seconds"}`), wholeRow, `{"id":1,"n":%d}`, `{"d":{"id":1,"n":%d},"e":%d}`, second}
	rawText   = layout{"raw text", parse("raw"), format.Shape{Content: format.Text}, "tea %d", "tea %d", 0}
	rawNumber = layout{"raw number", parse("raw"), format.Shape{}, "%d", "%d", 0}
	rawRow    = layout{"raw row", parse("raw"), wholeRow, `{"id":1,"n":%d}`, `{"n": %d, "id": 1}`, 0}

	layouts = []*layout{&envelope, &hutool, &keyv, &inSeconds, &rawText, &rawNumber, &rawRow}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(name string) *format.Format { return must(format.Parse(name, "")) }

func (l *layout) String() string { return l.name }

func (l *layout) rules(ttl int64, hardTTL time.Duration) *policy.Rules {
	return must(policy.New(policy.Settings{Format: l.format, TTL: time.Duration(ttl) * time.Millisecond, HardTTL: hardTTL}))
}

// data is what a load returns.
func (l *layout) data(r row) []byte {
	if r == noRow {
		return nil
	}
	return fmt.Appendf(nil, l.ours, r)
}

// applications is what the application stores.
func (l *layout) applications(r row, expiry int64) []byte {
	switch {
	case r == foreign:
		return []byte("\xac\xed\x00\x05" + strconv.Itoa(int(r)))
	case r == noRow:
		return []byte("null")
	case l.step == 0:
		return fmt.Appendf(nil, l.theirs, r)
	}
	return fmt.Appendf(nil, l.theirs, r, expiry/l.step)
}

// redisKey is one key in Redis.
type redisKey struct {
	casscript.Snapshot
	touches int // what a WATCH notices
}

func absentKey() redisKey { return redisKey{Snapshot: casscript.Snapshot{ExpireAt: casscript.Absent}} }

func (k *redisKey) store(value []byte, expireAt int64) {
	k.Value, k.ExpireAt = value, expireAt
	k.touches++
}

// swap does what swap.lua does. watchedAt is touches when the WATCH began.
func (k *redisKey) swap(c casscript.Change, watchedAt int, now int64) casscript.Result {
	sameValue, sameExpiry := string(k.Value) == string(c.Before.Value), k.ExpireAt == c.Before.ExpireAt
	switch {
	case c.Action == casscript.Fill && !k.Present():
		k.store(c.Value, (now+c.Time)/casscript.FillGrain*casscript.FillGrain)
		return casscript.Result{ExpireAt: k.ExpireAt}
	case c.Action == casscript.Fill, !k.Present(),
		c.Guard != casscript.SameExpiry && !sameValue,
		c.Guard != casscript.SameValue && !sameExpiry,
		c.Guard == casscript.Untouched && k.touches != watchedAt:
		return casscript.Result{Outcome: casscript.Refused}
	case c.Action == casscript.Delete:
		k.store(nil, casscript.Absent)
		return casscript.Result{}
	}
	value, expireAt := k.Value, k.ExpireAt
	if c.Action == casscript.Set {
		value = c.Value
	}
	if c.Time == casscript.NoExpiry || c.Time != casscript.KeepTTL && (!c.Renew || expireAt != casscript.NoExpiry && c.Time > expireAt) {
		expireAt = c.Time
	}
	k.store(value, expireAt)
	return casscript.Result{}
}
