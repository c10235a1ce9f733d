package policy_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
)

// In a scene, a runner has kept row 1 in a key with a ttl of a minute. Just before the key's
// phase comes the last writer, and the key gets some Redis TTL. Then the runner refreshes it.
type scene struct {
	layout  *layout
	last    writer
	left    redisTTL
	row     rowState
	mode    policy.Mode
	hardTTL time.Duration
}

type (
	writer   string
	redisTTL string
	rowState string
)

const (
	deleted     writer = "deleted"
	ourValue    writer = "our settled value"
	ourFill     writer = "our fill"
	othersFill  writer = "another's fill"
	equalData   writer = "the application, with equal data"
	otherData   writer = "the application, with other data"
	theirMarker writer = "the application's marker"
	foreignData writer = "foreign"

	noTTL    redisTTL = "no TTL"
	longTTL  redisTTL = "a long TTL"
	shortTTL redisTTL = "20 s left"
	fillsTTL redisTTL = "a fill's TTL"
	hugeTTL  redisTTL = "an expiry of 10^14"

	sameRow  rowState = "the same row"
	otherRow rowState = "another row"
	goneRow  rowState = "no row"

	sceneTTL = 60 * second
	ordered  = 2 * time.Hour // as hard_ttl
)

func (sc scene) String() string {
	return fmt.Sprintf("%v, %s, %s, %s, mode %d, hard_ttl %v", sc.layout, sc.last, sc.left, sc.row, sc.mode, sc.hardTTL)
}

// stage is a scene as it is played.
type stage struct {
	scene
	rules    *policy.Rules
	key      redisKey
	memory   *policy.Memory
	now      int64
	loads    int
	counters policy.Counters
}

// refresh returns the outcome, and when the next refresh is due.
func (s *stage) refresh(m *policy.Memory, mode policy.Mode, r row) (policy.Outcome, int64) {
	k := s.rules.Classify("shop:1", s.key.Snapshot)
	m.Observe(&k, s.now)
	outcome, load := m.Plan(&k, mode, s.now)
	if load {
		s.loads++
		read := policy.Read{Data: s.layout.data(r), Shape: s.layout.shape, At: s.now, Watching: policy.WatchingOf(m.WantsWatch(), true), Counters: s.counters}
		d := m.Decide(&k, mode, read, s.now, new([]byte))
		if outcome = d.Outcome; d.Writes() {
			outcome = m.Record(&k, &d, s.key.swap(d.Change, s.key.touches, s.now), s.now)
		}
	}
	return outcome, max(s.now, m.Due(&k, s.now))
}

// set plays the scene up to its refresh, and returns the row that this will find.
func (sc scene) set() (*stage, row) {
	s := &stage{scene: sc, rules: sc.layout.rules(sceneTTL, sc.hardTTL), key: absentKey(), memory: new(policy.Memory), now: epoch}
	for range 3 { // fill, settle, and reach the phase
		_, s.now = s.refresh(s.memory, policy.IfDue, 1)
	}
	phase, holds := s.now, row(1)
	switch sc.last {
	case deleted:
		s.key = absentKey()
	case ourFill:
		s.key, s.now = absentKey(), phase-settleAfter-casscript.FillGrain
		s.refresh(s.memory, policy.IfDue, 1)
	case othersFill:
		s.key, s.now = absentKey(), phase-second
		s.refresh(new(policy.Memory), policy.Force, 1)
	case equalData, otherData, theirMarker, foreignData:
		holds = map[writer]row{equalData: 1, otherData: 3, theirMarker: noRow, foreignData: foreign}[sc.last]
		s.key.Value = sc.layout.applications(holds, phase+sceneTTL)
	}
	s.now, s.loads = phase, 0
	if filled := sc.last == ourFill || sc.last == othersFill; s.key.Present() && (!filled || sc.left != fillsTTL) {
		s.key.ExpireAt = map[redisTTL]int64{
			noTTL: casscript.NoExpiry, longTTL: phase + 5*hour, shortTTL: (phase + 20*second) | 1, hugeTTL: 1e14 + 12345,
			fillsTTL: (phase + fillLife - second) / casscript.FillGrain * casscript.FillGrain,
		}[sc.left]
	}
	return s, map[rowState]row{sameRow: max(holds, 1), otherRow: 2, goneRow: noRow}[sc.row]
}

// ending is how a scene's refresh came out.
type ending struct {
	outcome policy.Outcome
	waited  time.Duration // to the second
	left    time.Duration // the Redis TTL then
}

func (e ending) String() string {
	return fmt.Sprintf("%v after %v, with %v left", e.outcome, e.waited, e.left)
}

const (
	none = time.Duration(casscript.NoExpiry)
	gone = time.Duration(casscript.Absent)
)

// finish refreshes the key until that has an outcome, or nothing more is owed.
func (s *stage) finish(r row) ending {
	began := s.now
	outcome, due := s.refresh(s.memory, s.mode, r)
	for round := 0; round < 5 && (outcome == policy.Retry || outcome == policy.Skipped && s.memory.Pending()); round++ {
		if outcome != policy.Retry {
			s.now = due
		}
		outcome, due = s.refresh(s.memory, s.mode, r)
	}
	seconds := func(ms int64) time.Duration { return (time.Duration(ms) * time.Millisecond).Round(time.Second) }
	if s.key.ExpireAt < 0 {
		return ending{outcome, seconds(s.now - began), time.Duration(s.key.ExpireAt)}
	}
	return ending{outcome, seconds(s.now - began), seconds(s.key.ExpireAt - s.now)}
}

func TestRules(t *testing.T) {
	t.Parallel()
	const (
		ifDue, reload, force, afterLoss = policy.IfDue, policy.Reload, policy.Force, policy.AfterLoss
		changed, unchanged, filled      = policy.Changed, policy.Unchanged, policy.Filled
		missing, skipped, superseded    = policy.Missing, policy.Skipped, policy.Superseded
		wait, long                      = 2 * time.Second, 5 * time.Hour
	)
	for name, c := range map[string]struct {
		scene scene
		want  ending
	}{
		"1: no TTL is added":                     {scene{&envelope, equalData, noTTL, sameRow, reload, 0}, ending{unchanged, 0, none}},
		"1: not to a raw value either":           {scene{&rawText, ourValue, noTTL, otherRow, ifDue, 0}, ending{changed, 0, none}},
		"1: no TTL is removed":                   {scene{&hutool, equalData, longTTL, otherRow, ifDue, 0}, ending{changed, 0, long}},
		"1: no TTL is shortened":                 {scene{&rawRow, otherData, longTTL, otherRow, force, 0}, ending{changed, 0, long}},
		"1: a short TTL is renewed":              {scene{&envelope, equalData, shortTTL, sameRow, ifDue, 0}, ending{unchanged, 0, time.Hour}},
		"1: hard_ttl adds one":                   {scene{&keyv, equalData, noTTL, sameRow, ifDue, ordered}, ending{unchanged, 0, ordered}},
		"1: hard_ttl shortens one":               {scene{&envelope, equalData, longTTL, sameRow, ifDue, ordered}, ending{unchanged, 0, ordered}},
		"1: hard_ttl none removes one":           {scene{&envelope, equalData, longTTL, sameRow, ifDue, format.NoHardTTL}, ending{unchanged, 0, none}},
		"1: 10^14 means no TTL":                  {scene{&rawText, ourValue, hugeTTL, sameRow, ifDue, 0}, ending{unchanged, 0, none}},
		"1: a settled fill gets the default":     {scene{&envelope, ourFill, fillsTTL, sameRow, ifDue, 0}, ending{unchanged, 0, time.Hour}},
		"1: which is none for hutool":            {scene{&hutool, ourFill, fillsTTL, sameRow, ifDue, 0}, ending{unchanged, 0, none}},
		"1: and ttl for raw":                     {scene{&rawText, ourFill, fillsTTL, sameRow, ifDue, 0}, ending{unchanged, 0, time.Minute}},
		"3: warm yields to the application":      {scene{&envelope, otherData, longTTL, otherRow, afterLoss, 0}, ending{superseded, 0, long}},
		"3: but not to another job":              {scene{&envelope, ourValue, longTTL, otherRow, afterLoss, 0}, ending{changed, 0, long}},
		"3: an unknown writer's other data goes": {scene{&hutool, otherData, noTTL, otherRow, afterLoss, 0}, ending{changed, wait, none}},
		"3: and equal data stays":                {scene{&hutool, otherData, noTTL, sameRow, afterLoss, 0}, ending{superseded, wait, none}},
		"4: a later expiry does not put off":     {scene{&rawRow, ourValue, longTTL, otherRow, ifDue, 0}, ending{changed, 0, long}},
		"5: others' data stands for 2 s":         {scene{&envelope, otherData, noTTL, otherRow, ifDue, 0}, ending{changed, wait, none}},
		"5: in a reload too":                     {scene{&rawText, otherData, noTTL, otherRow, reload, 0}, ending{changed, wait, none}},
		"5: warm does not wait":                  {scene{&rawText, otherData, noTTL, otherRow, force, 0}, ending{changed, 0, none}},
		"5: a counter is kept alive":             {scene{&rawNumber, otherData, fillsTTL, otherRow, ifDue, 0}, ending{skipped, wait, time.Hour}},
		"5: our own number is no counter":        {scene{&rawNumber, ourValue, noTTL, otherRow, ifDue, 0}, ending{changed, 0, none}},
		"6: a fill lives 30 s":                   {scene{&hutool, deleted, noTTL, sameRow, ifDue, format.NoHardTTL}, ending{filled, 0, 30 * time.Second}},
		"6: a stale fill is replaced":            {scene{&rawNumber, ourFill, fillsTTL, otherRow, ifDue, 0}, ending{changed, 0, time.Minute}},
		"6: another's waits from first sight":    {scene{&envelope, othersFill, fillsTTL, otherRow, ifDue, 0}, ending{changed, wait, time.Hour}},
		"6: whatever its expiry":                 {scene{&envelope, othersFill, longTTL, sameRow, ifDue, 0}, ending{unchanged, wait, long - wait}},
		"6: a short TTL may be a fill's":         {scene{&rawText, othersFill, shortTTL, otherRow, ifDue, 0}, ending{changed, wait, time.Minute}},
		"6: without a version it keeps a TTL":    {scene{&hutool, othersFill, fillsTTL, sameRow, ifDue, 0}, ending{unchanged, wait, time.Hour}},
		"6: warm does not settle it early":       {scene{&keyv, othersFill, fillsTTL, otherRow, force, ordered}, ending{changed, 0, 29 * time.Second}},
		"8: a marker for readers that know it":   {scene{&envelope, ourValue, longTTL, goneRow, ifDue, 0}, ending{missing, 0, long}},
		"8: a delete for the others":             {scene{&keyv, ourValue, longTTL, goneRow, ifDue, 0}, ending{missing, 0, gone}},
		"8: the application's marker stays":      {scene{&rawRow, theirMarker, longTTL, goneRow, force, 0}, ending{missing, 0, long}},
		"8: until there is a row":                {scene{&rawRow, theirMarker, noTTL, otherRow, ifDue, 0}, ending{changed, wait, none}},
		"a foreign value stays":                  {scene{&keyv, foreignData, noTTL, sameRow, force, ordered}, ending{policy.Foreign, 0, none}},
	} {
		s, r := c.scene.set()
		assert.Equal(t, c.want.String(), s.finish(r).String(), "rule %s: %v", name, c.scene)
	}
}

func TestRepeatableBytesWithoutTTLAreWrittenOnlyUnderWatch(t *testing.T) {
	t.Parallel()
	s, r := scene{&rawText, ourValue, noTTL, sameRow, policy.IfDue, 0}.set()
	touches := s.key.touches
	require.Equal(t, policy.Unchanged, s.finish(r).outcome)
	require.Equal(t, touches, s.key.touches, "unchanged data needs no write")

	for watching, guard := range map[policy.Watching]casscript.Guard{policy.Watched: casscript.Untouched, policy.WatchUnavailable: casscript.SameValueAndExpiry} {
		m, k := *s.memory, s.rules.Classify("shop:1", s.key.Snapshot)
		read := policy.Read{Data: rawText.data(2), Shape: rawText.shape, At: s.now}
		require.Equal(t, policy.Retry, m.Decide(&k, policy.Force, read, s.now, new([]byte)).Outcome)
		require.True(t, m.WantsWatch())

		read.Watching = watching
		d := m.Decide(&k, policy.Force, read, s.now, new([]byte))
		require.Equal(t, guard, d.Change.Guard)
		m.Record(&k, &d, casscript.Result{}, s.now)
		require.Equal(t, watching == policy.WatchUnavailable, m.Due(&k, s.now) == s.now+settleAfter, "only an unguarded write owes a read")
	}
}

func TestNewRunnerLoadsOnlyKeysWhosePhaseHasPassed(t *testing.T) {
	t.Parallel()
	for _, l := range layouts {
		s, _ := scene{layout: l, last: equalData, left: longTTL}.set()
		phase, now := s.now, s.now+second
		k := s.rules.Classify("shop:1", s.key.Snapshot)
		for readUntil, overdue := range map[int64]bool{phase: true, phase + 1: false} {
			var m policy.Memory
			m.Inherit(&k, readUntil)
			m.Observe(&k, now)
			assert.Equal(t, overdue, m.Due(&k, now) <= now, "%v, read until %v", l, moment(readUntil))
		}
	}
}

func TestWhichNumbersAreCounters(t *testing.T) {
	t.Parallel()
	for counters, want := range map[policy.Counters][2]bool{policy.AnyNumber: {true, true}, policy.ChangedNumber: {true, false}, policy.NoNumber: {}} {
		for newRunner, ahead := range want {
			s, r := scene{layout: &rawNumber, last: otherData, left: longTTL, row: otherRow, mode: policy.Reload}.set()
			if s.counters = counters; newRunner == 1 {
				s.memory = new(policy.Memory)
			}
			s.finish(r)
			assert.Equal(t, []bool{ahead, !ahead}, []bool{s.memory.Ahead(), s.holds(r)}, "counters %d, new runner %d", counters, newRunner)
		}
	}
}

func TestMarkersOfAnyKindAreDeletedOnceAtMost(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		layout  *layout
		marker  string
		deletes int
	}{
		{&rawRow, "NONE", 0},
		{&rawRow, `{"notFound":true}`, 1},
		{&rawText, "NULL", 1},
		{&rawNumber, "-1", 1},
		{&keyv, `{"value":null,"expires":1000}`, 1},
	} {
		s, _ := scene{layout: c.layout, last: deleted}.set()
		s.counters = policy.NoNumber
		deletes := 0
		for range 5 {
			s.finish(noRow)
			s.key.store([]byte(c.marker), casscript.NoExpiry)
			s.now += sceneTTL
			require.Equal(t, policy.Missing, s.finish(noRow).outcome, c.marker)
			if !s.key.Present() {
				deletes++
			}
			s.key = absentKey()
		}
		assert.Equal(t, c.deletes, deletes, c.marker)

		s.now += sceneTTL
		assert.Equal(t, policy.Filled, s.finish(2).outcome, c.marker)
	}
}

func TestAValueWhoseShortExpiryOthersKeepMovingIsNotAlwaysDue(t *testing.T) {
	t.Parallel()
	s, _ := scene{layout: &hutool, last: ourValue, left: noTTL}.set()
	for range 30 {
		s.key.store(hutool.applications(1, s.now+10*second), casscript.NoExpiry)
		s.refresh(s.memory, policy.IfDue, 1)
		s.now += second
	}
	assert.LessOrEqual(t, s.loads, 2)
}

// A reader has moved the expiry, so nothing shows that the fill is not the one that was waited for.
func TestAWaitForOneFillDoesNotSettleAnother(t *testing.T) {
	t.Parallel()
	for _, mode := range []policy.Mode{policy.IfDue, policy.Force} {
		s, r := scene{layout: &rawText, last: othersFill, left: shortTTL, row: sameRow}.set()
		s.refresh(s.memory, policy.IfDue, r)
		s.key, s.now = absentKey(), s.now+10*second
		s.refresh(new(policy.Memory), policy.Force, r)
		s.key.ExpireAt = (s.now + 20*second) | 1
		_, due := s.refresh(s.memory, mode, r)
		require.LessOrEqual(t, s.key.ExpireAt, s.now+fillLife, "mode %d", mode)

		require.Less(t, due, s.key.ExpireAt)
		s.now = due
		s.refresh(s.memory, policy.IfDue, r)
		require.InDelta(t, sceneTTL, s.key.ExpireAt-s.now, 1, "it is renewed once its expiry stands still")
	}
}

func TestARunnerThatComesBackSuspectsAFill(t *testing.T) {
	t.Parallel()
	s, r := scene{layout: &rawText, last: equalData, left: longTTL, row: sameRow}.set()
	_, due := s.refresh(s.memory, policy.IfDue, r)
	s.key, s.now = absentKey(), s.now+1
	require.Greater(t, due, s.now+settleAfter+second)
	s.refresh(new(policy.Memory), policy.Force, r)
	s.key.ExpireAt += 12 // a migration

	s.memory.Interrupted()
	_, due = s.refresh(s.memory, policy.IfDue, r)
	require.Equal(t, s.now+settleAfter, due)
}

func TestAWaitThatRanOutInAnOutageSettlesNoNewerFill(t *testing.T) {
	t.Parallel()
	for _, l := range []*layout{&envelope, &hutool} {
		s, r := scene{layout: l, last: deleted, row: sameRow}.set()
		s.refresh(s.memory, policy.IfDue, r)
		s.key, s.now = absentKey(), s.now+5*second
		s.refresh(new(policy.Memory), policy.Force, r)
		s.key.ExpireAt = (s.now + 20*second) | 1
		_, due := s.refresh(s.memory, policy.IfDue, r)
		require.True(t, s.key.HasTTL() && s.key.ExpireAt <= s.now+fillLife, l.name)
		require.Equal(t, s.now+settleAfter, due, l.name)
	}
}

func everyScene(yield func(scene) bool) {
	for _, l := range layouts {
		hardTTLs := []time.Duration{0}
		if l.format.HasExpiry() {
			hardTTLs = append(hardTTLs, ordered, format.NoHardTTL)
		}
		for _, last := range []writer{deleted, ourValue, ourFill, othersFill, equalData, otherData, theirMarker, foreignData} {
			for _, left := range []redisTTL{noTTL, longTTL, shortTTL, fillsTTL, hugeTTL} {
				for _, r := range []rowState{sameRow, otherRow, goneRow} {
					for mode := range policy.AfterLoss + 1 {
						for _, hardTTL := range hardTTLs {
							if !yield(scene{l, last, left, r, mode, hardTTL}) {
								return
							}
						}
					}
				}
			}
		}
	}
}

func TestEveryScene(t *testing.T) {
	t.Parallel()
	faults := map[string][]scene{}
	for sc := range everyScene {
		s, r := sc.set()
		before := s.key.Snapshot
		end := s.finish(r)
		after := s.key.Snapshot
		check := func(ok bool, rule string) {
			if !ok {
				faults[rule] = append(faults[rule], sc)
			}
		}
		sameBytes := string(before.Value) == string(after.Value)
		theirs := sc.last == equalData || sc.last == otherData || sc.last == theirMarker
		counter := sc.layout == &rawNumber && sc.last == otherData && sc.row != sameRow && sc.mode <= policy.Reload

		check(s.loads <= 3 && end.waited <= 2*time.Second, "a refresh takes three loads and 2 s at most")
		check(s.memory.Ahead() == counter && (!counter || sameBytes), "only a counter is ahead, and it stays")
		switch {
		case sc.last == foreignData, sc.last == theirMarker && r == noRow:
			check(sameBytes && before.ExpireAt == after.ExpireAt, "a foreign value, and the application's marker, are not touched")
			continue
		case end.outcome == policy.Superseded:
			check(sc.mode == policy.AfterLoss && (sameBytes || sc.hardTTL != 0 && s.holds(r)), "only a write that has lost yields")
		case !counter:
			check(end.outcome.Refreshed() && s.holds(r), "the key ends up with the row")
		}
		if sc.last == otherData && sc.row != sameRow && sc.mode != policy.Force {
			check(sameBytes || end.waited == 2*time.Second, "others' data stands for 2 s")
		}
		switch {
		case !after.Present():
		case sc.last == deleted:
			check(after.HasTTL() && after.ExpireAt <= s.now+fillLife && after.ExpireAt%casscript.FillGrain == 0 && s.memory.Pending(), "a fill is provisional")
		case sc.last == othersFill && sc.left == fillsTTL && end.waited == 0:
			check(after.HasTTL() && after.ExpireAt <= s.now+fillLife && s.memory.Pending(), "a young fill stays provisional")
		case sc.hardTTL == 0 && (theirs || sc.last == ourValue):
			check(before.HasTTL() == after.HasTTL() && (!after.HasTTL() || after.ExpireAt >= before.ExpireAt), "no TTL is added, removed or shortened")
		case sc.hardTTL != 0 && end.outcome.Refreshed() && !s.memory.Pending():
			check(end.left == sc.hardTTL, "hard_ttl is an order")
		}
	}
	for rule, scenes := range faults {
		t.Errorf("%q fails in %d scenes, from\n%v\nto\n%v", rule, len(scenes), scenes[0], scenes[len(scenes)-1])
	}
}

// holds reports whether a reader gets that row.
func (s *stage) holds(r row) bool {
	if r == noRow && !s.layout.format.NamesMarker() {
		return !s.key.Present()
	}
	value, err := s.layout.format.Read(s.key.Value)
	return err == nil && s.layout.shape.Same(value.Data, s.layout.data(r))
}

func TestExtendKeepsTheLastGoodValue(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scene    scene
		maxStale time.Duration
		want     int64 // left in Redis
	}{
		"for the backstop":               {scene{layout: &envelope, last: equalData, left: shortTTL}, 24 * time.Hour, hour},
		"up to max stale":                {scene{layout: &envelope, last: equalData, left: shortTTL}, time.Minute, 2 * sceneTTL},
		"a counter":                      {scene{layout: &rawNumber, last: otherData, left: shortTTL}, time.Hour, sceneTTL},
		"not a number that is the row's": {scene{layout: &rawNumber, last: ourValue, left: shortTTL}, time.Hour, 20 * second},
		"not a fill":                     {scene{layout: &envelope, last: othersFill, left: shortTTL}, time.Hour, 20 * second},
		"not if it cannot look stale":    {scene{layout: &rawText, last: ourValue, left: shortTTL}, time.Hour, 20 * second},
		"not a foreign value":            {scene{layout: &envelope, last: foreignData, left: shortTTL}, time.Hour, 20 * second},
	} {
		s, _ := c.scene.set()
		k := s.rules.Classify("shop:1", s.key.Snapshot)
		s.memory.Observe(&k, s.now)
		if d := s.memory.Extend(&k, c.maxStale, s.now); s.memory.MayExtend(s.rules) && d.Writes() {
			s.key.swap(d.Change, 0, s.now)
		}
		assert.InDelta(t, c.want, s.key.ExpireAt-s.now, 1, name)
	}
}
