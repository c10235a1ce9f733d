package rebuild_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/itest/rig"
	"github.com/preheatd/preheatd/rebuild"
)

const rawName = "format = 'raw', value_column = 'name'"

func shops(t *testing.T, rows int, set ...string) (*rig.Rig, *rebuild.Job) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(rows, 10*time.Minute, set...)
	return r, jobOf(r, "shops")
}

// force refreshes shop 1 once.
func force(t *testing.T, job *rebuild.Job, task *rebuild.Task) policy.Outcome {
	task.Mode = policy.Force
	tasks := []rebuild.Task{*task}
	batch := job.Refresh(t.Context(), []string{"1"}, tasks)
	require.NoError(t, batch.Err)
	*task = tasks[0]
	return batch.Results[0].Outcome
}

func TestEachKeyOfABatchHasItsOwnOutcome(t *testing.T) {
	r, job := shops(t, 5)
	past := time.Now().Add(-time.Minute)
	r.Set("shop:1", rig.AppEnvelope(1, "stale", past), time.Hour)
	r.Set("shop:2", rig.AppEnvelope(2, "old", past), time.Hour)
	r.Set("shop:4", "not an envelope", 0)
	r.Set("shop:5", rig.AppEnvelope(5, "stale", time.Now().Add(time.Hour)), 0)
	ids, tasks := []string{"1", "2", "3", "4", "5", "6", "seven"}, make([]rebuild.Task, 7)
	job.ReadUntil.Store(time.Now().Add(time.Minute).UnixMilli()) // no phase is near

	batch := job.Refresh(t.Context(), ids, tasks)
	require.NoError(t, batch.Err)
	var outcomes, kinds []string
	for i, result := range batch.Results {
		outcomes, kinds = append(outcomes, result.Outcome.String()), append(kinds, tasks[i].Kind().String())
		require.Greater(t, tasks[i].Due, past.Add(time.Minute).UnixMilli(), ids[i])
	}
	require.Equal(t, []string{"changed", "unchanged", "filled", "foreign", "skipped", "missing", "failed"}, outcomes)
	require.Equal(t, []string{"stored", "stored", "provisional", "foreign", "stored", "provisional", "absent"}, kinds)
	require.Equal(t, 5, batch.Loaded)
	require.True(t, tasks[6].BadID())
}

func TestRewritesDoNotAgeAFill(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]string{"envelope": "paused = false", "hutool": "format = 'hutool'", "raw": rawName} {
		t.Run(name, func(t *testing.T) {
			r, job := shops(t, 1, set)
			require.Equal(t, policy.Filled, force(t, job, new(rebuild.Task)))
			for range 30 {
				var other rebuild.Task
				began := time.Now()
				require.Equal(t, policy.Unchanged, force(t, job, &other))
				require.True(t, other.Pending())
				require.GreaterOrEqual(t, other.Due, began.Add(policy.SettleAfter-100*time.Millisecond).UnixMilli())
				require.LessOrEqual(t, r.TTL("shop:1"), policy.FillLife+time.Second)
			}
		})
	}
}

// Without a version field, a value's expiry is all that tells two writes of the same row apart.
func TestQuickRewritesHaveDistinctVersions(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ set, stored string }{
		"raw":           {rawName, "old"},
		"hutool":        {"format = 'hutool'", `{"data":{"id":1,"name":"old"},"expireTime":1}`},
		"whole seconds": {`format = '{"data":"$data","until":"$expiry seconds"}'`, `{"data":{"id":1,"name":"old"},"until":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			r, job := shops(t, 1, c.set)
			r.Set("shop:1", c.stored, 5*time.Hour)
			seen := map[string]bool{}
			for range 5 {
				require.Equal(t, policy.Unchanged, force(t, job, new(rebuild.Task)))
				version := r.Get("shop:1")
				if name == "raw" {
					version = r.Redis.PExpireTime(t.Context(), "shop:1").Val().String()
				}
				require.False(t, seen[version], "a job that captured %s could not see this write", version)
				seen[version] = true
			}
			require.Greater(t, r.TTL("shop:1"), 4*time.Hour)
		})
	}
}

func TestProbeTellsOnlyOfKeysThatOthersWrote(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ set, stored string }{
		"envelope": {"paused = false", rig.AppEnvelope(1, "old", time.Now().Add(time.Hour))},
		"raw":      {rawName, "old"},
	} {
		t.Run(name, func(t *testing.T) {
			r, job := shops(t, 3, c.set)
			ids, tasks := []string{"1", "2", "3"}, make([]rebuild.Task, 3)
			for i, key := range rig.ShopKeys(3) {
				r.Set(key, c.stored, time.Hour)
				tasks[i].Mode = policy.Force
			}
			require.NoError(t, job.Refresh(t.Context(), ids, tasks).Err)
			r.Set("shop:2", c.stored, 2*time.Hour)
			r.Del("shop:3")

			results, err := job.Probe(t.Context(), ids, tasks)
			require.NoError(t, err)
			require.Len(t, results, 2)
			require.Equal(t, []int{1, 2}, []int{results[0].Position, results[1].Position})
			require.Equal(t, policy.KindAbsent, results[1].Task.Kind())
			require.LessOrEqual(t, results[1].Task.Due, job.Now())
		})
	}
}

func TestReloadEndsForAKeyThatIsRewrittenAllTheTime(t *testing.T) {
	r, job := shops(t, 1, rawName)
	tasks := []rebuild.Task{{Mode: policy.Reload}}
	for round, mode := range []policy.Mode{policy.Reload, policy.IfDue} {
		r.Set("shop:1", "ahead "+strconv.Itoa(round), time.Hour)
		require.NoError(t, job.Refresh(t.Context(), []string{"1"}, tasks).Err)
		require.Equal(t, mode, tasks[0].Mode)
		require.True(t, tasks[0].Pending())
	}
}

func TestReloadOfAFollowedListReplacesNumbers(t *testing.T) {
	r, job := shops(t, 1, rawName, "follow = '{public.shops.id}'")
	r.Rename("6")
	r.Set("shop:1", "5", time.Hour)
	tasks := []rebuild.Task{{Mode: policy.Reload}}
	r.Await("the row", func() bool {
		require.NoError(t, job.Refresh(t.Context(), []string{"1"}, tasks).Err)
		return r.Get("shop:1") == "6"
	})
}

func TestProbeKeepsASlowIDApart(t *testing.T) {
	r, job := shops(t, 1, rawName)
	r.Set("shop:1", "old", time.Second)
	var task rebuild.Task
	task.Advance(new(policy.Key), &rebuild.Result{Outcome: policy.Failed, Err: load.ErrTimeout, Transient: true}, 1, job.Now())
	results, err := job.Probe(t.Context(), []string{"1"}, []rebuild.Task{task})
	require.NoError(t, err)
	require.Equal(t, 1, results[0].Task.BatchLimit())
}

func TestProbeSeesACounterMove(t *testing.T) {
	r, job := shops(t, 1, rawName)
	r.Set("shop:1", "5", time.Hour)
	tasks := []rebuild.Task{{Mode: policy.Reload}}
	require.NoError(t, job.Refresh(t.Context(), []string{"1"}, tasks).Err)
	require.Equal(t, []bool{true, false}, []bool{tasks[0].Ahead(), tasks[0].Counting()})
	require.NoError(t, r.Redis.Incr(t.Context(), "shop:1").Err())
	results, err := job.Probe(t.Context(), []string{"1"}, tasks)
	require.NoError(t, err)
	require.True(t, results[0].Task.Counting())
}

func TestWriterSettlesAFillThatIsDueSooner(t *testing.T) {
	r, job := shops(t, 1, "ttl = '1s'", "refresh_ahead = '700ms'")
	var outcomes []policy.Outcome
	writer := rebuild.Writer{Job: job, Feed: &listFeed{"1"}, OnBatch: func(_ *rebuild.Batch, ended []rebuild.Ending, _ int) {
		for _, end := range ended {
			outcomes = append(outcomes, end.Outcome)
		}
	}}
	require.NoError(t, writer.Run(t.Context()))
	require.Equal(t, []policy.Outcome{policy.Filled}, outcomes)
	require.Greater(t, r.TTL("shop:1"), policy.FillLife)
}

type listFeed []string

func (f *listFeed) Ready() <-chan struct{} { return nil }

func (f *listFeed) Take(limit int) (ids []string, open bool) {
	ids, *f = (*f)[:min(limit, len(*f))], (*f)[min(limit, len(*f)):]
	return ids, len(*f) > 0
}

func TestWriterWatchesAnyNumberOfKeysWithoutATTL(t *testing.T) {
	const keys = 4 * casscript.KeysPerWatch
	r, job := shops(t, keys, rawName)
	var feed listFeed
	for i, key := range rig.ShopKeys(keys) {
		r.Set(key, "stale", 0)
		feed = append(feed, strconv.Itoa(i+1))
	}
	var counts policy.Counts
	writer := rebuild.Writer{Job: job, Feed: &feed, Workers: 2, OnBatch: func(_ *rebuild.Batch, ended []rebuild.Ending, settling int) {
		require.Zero(t, settling, "a watched write owes no second read")
		for _, end := range ended {
			counts[end.Outcome]++
		}
	}}
	require.NoError(t, writer.Run(t.Context()))
	require.Equal(t, policy.Counts{policy.Changed: keys}, counts)
	for _, key := range rig.ShopKeys(keys) {
		require.Equal(t, "old", r.Get(key))
		require.EqualValues(t, -1, r.TTL(key))
	}
}
