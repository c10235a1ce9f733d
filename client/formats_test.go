package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
)

func TestForeignValueIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	ctx, cache := t.Context(), f.open(client.Config{})
	undecodable := `{"version":"1","expireTime":1,"data":{"name":7}}`
	f.commit(3, "three")
	require.NoError(t, f.rdb.Set(ctx, key(1), "\xac\xed\x00\x05", 0).Err())
	require.NoError(t, f.rdb.HSet(ctx, key(2), "name", "hash").Err())
	require.NoError(t, f.rdb.Set(ctx, key(3), undecodable, 0).Err())

	results, err := cache.GetMany(ctx, []int{1, 2, 3})
	require.NoError(t, err)
	for i, name := range []string{"one", "two", "three"} {
		require.Equal(t, name, results[i].Value.Name)
		require.Equal(t, name, f.get(cache, i+1).Value.Name)
	}
	require.Equal(t, "\xac\xed\x00\x05", f.rdb.Get(ctx, key(1)).Val())
	require.Equal(t, "hash", f.rdb.HGet(ctx, key(2), "name").Val())
	require.Equal(t, undecodable, f.rdb.Get(ctx, key(3)).Val())
	require.EqualValues(t, 3, f.rdb.DBSize(ctx).Val(), "no lease is left")
	require.Len(t, f.reported(), 6)
	for _, err := range f.reported() {
		require.ErrorIs(t, err, client.ErrForeign)
	}
}

func TestFormats(t *testing.T) {
	t.Parallel()
	for _, format := range []struct{ name, zone, holds string }{
		{"raw", "", `^\{"name":"one"\}$`},
		{`{"body":"$data","until":"$expiry seconds persistent"}`, "", `^\{"body":\{"name":"one"\},"until":\d{10}\}$`},
		{"hutool", "Asia/Shanghai", `^\{"data":\{"name":"one"\},"expireTime":\d+\}$`},
	} {
		t.Run(format.name, func(t *testing.T) {
			f := newFixture(t)
			config := client.Config{Format: format.name, TimeZone: format.zone}
			first, second := f.open(config), f.open(config)
			for _, cache := range []*shopCache{first, second} {
				result := f.get(cache, 1)
				require.Equal(t, client.Fresh, result.State)
				require.Equal(t, "one", result.Value.Name)
				require.Less(t, result.Age, patience)
				require.Equal(t, client.NotFound, f.get(cache, 3).State)
			}
			require.Equal(t, [][]int{{1}, {3}}, f.loads())
			require.Regexp(t, format.holds, f.rdb.Get(t.Context(), key(1)).Val())
			require.Equal(t, format.name == "hutool", f.rdb.Exists(t.Context(), key(3)).Val() == 1, "only hutool names a marker")

			f.await("the settled TTL", func() bool {
				if format.name == "raw" {
					return f.ttl(1) > 90*time.Second && f.ttl(1) <= 100*time.Second
				}
				return f.ttl(1) == -1
			})
		})
	}
}

func TestRawNullIsAMissingRow(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.rdb.Set(t.Context(), key(1), "null", time.Minute).Err())
	require.Equal(t, client.NotFound, f.get(f.open(client.Config{Format: "raw"}), 1).State)
}

func TestRawTextIsStoredAsItIs(t *testing.T) {
	f := newFixture(t)
	cache, err := client.New(f.rdb, func(context.Context, []string) (map[string]string, error) {
		return map[string]string{"": `say "hi"`}, nil
	}, client.Config{KeyPattern: "banner", TTL: time.Minute, Format: "raw"})
	require.NoError(t, err)
	defer func() { require.NoError(t, cache.Close()) }()

	for _, text := range []string{`say "hi"`, "", "null"} {
		if text != `say "hi"` {
			require.NoError(t, cache.Set(t.Context(), "", text))
		}
		result, err := cache.Get(t.Context(), "")
		require.NoError(t, err)
		require.Equal(t, client.Fresh, result.State)
		require.Equal(t, text, result.Value)
		require.Equal(t, text, f.rdb.Get(t.Context(), "banner").Val())
	}
	_, err = cache.Get(t.Context(), "7")
	require.ErrorContains(t, err, "has no * to stand for id 7")
}

type tagID uint32

func (tagID) String() string { return "not for keys" }

func TestEmptyListIsARowAndBadValueHarmsNoOther(t *testing.T) {
	f := newFixture(t)
	var zero float64
	var failures atomic.Int32
	cache, err := client.New(f.rdb, func(context.Context, []tagID) (map[tagID][]float64, error) {
		return map[tagID][]float64{1: nil, 2: {1 / zero}}, nil
	}, client.Config{KeyPattern: "tags:*", TTL: time.Minute, OnError: func(error) { failures.Add(1) }})
	require.NoError(t, err)
	defer func() { require.NoError(t, cache.Close()) }()

	results, err := cache.GetMany(t.Context(), []tagID{1, 2})
	require.ErrorContains(t, err, `get "tags:2": encode the value`)
	require.Equal(t, []client.State{client.Fresh, client.Failed}, []client.State{results[0].State, results[1].State})
	require.Equal(t, []string{"tags:1"}, f.rdb.Keys(t.Context(), "*").Val())
	require.EqualValues(t, 1, failures.Load())
}

func TestNoRowChoosesBetweenAMarkerAndNoKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		format string
		noRow  client.NoRow
		keys   int64
	}{{"keyv", "", 0}, {"cachified", "", 0}, {"keyv", client.NoRowMarker, 1}, {"envelope", "", 1}, {"envelope", client.NoRowAbsent, 0}} {
		t.Run(c.format+"/"+string(c.noRow), func(t *testing.T) {
			f := newFixture(t)
			config := client.Config{Format: c.format, NoRow: c.noRow}
			start := time.Now()
			for range 3 {
				require.Equal(t, client.NotFound, f.get(f.open(config), 3).State)
			}
			require.LessOrEqual(t, len(f.loads()), 1+int(time.Since(start)/time.Second))
			require.Equal(t, c.keys, f.rdb.Exists(t.Context(), key(3)).Val())
		})
	}
}

func TestJavaObjectIsForeignToTextButNotToBytes(t *testing.T) {
	f := newFixture(t)
	const object = "\xac\xed\x00\x05t\x00\x01a"
	f.set(1, object, time.Minute)
	config := client.Config{KeyPattern: "shop:*", TTL: time.Minute, Format: "raw", OnError: func(error) {}}
	texts, err := client.New(f.rdb, func(context.Context, []int) (map[int]string, error) { return map[int]string{1: "a"}, nil }, config)
	require.NoError(t, err)
	blobs, err := client.New(f.rdb, func(context.Context, []int) (map[int][]byte, error) { return nil, errDatabase }, config)
	require.NoError(t, err)
	defer func() { require.NoError(t, errors.Join(texts.Close(), blobs.Close())) }()

	text, err := texts.Get(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, "a", text.Value)
	require.EqualValues(t, 1, texts.Stats().Foreign)
	blob, err := blobs.Get(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, object, string(blob.Value))
}
