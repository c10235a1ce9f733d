package rig

import (
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/coord"
)

func (r *Rig) coord() *coord.Coord { return coord.New(r.Redis, coord.DefaultPrefix) }

// ShardReport returns the last report of one shard, which is empty if it cannot be read.
func (r *Rig) ShardReport(list string, shard int) coord.Report {
	reports, err := r.coord().Reports(r.T.Context(), []coord.Shard{{List: list, Index: shard}})
	if err != nil {
		return coord.Report{}
	}
	return reports[0]
}

// LockHolder returns the name of the replica that has a shard's lock, or "".
func (r *Rig) LockHolder(list string, shard int) string {
	const tokenLength = 22 // redislock's
	value := r.Get(r.coord().LockKey(coord.Shard{List: list, Index: shard}))
	return value[min(tokenLength, len(value)):]
}

// FollowedShops is an assignment for [Rig.Shops]. The list also needs "follow setup".
const FollowedShops = "follow = '{public.shop.id}'"

// FollowReport is the follower's last report.
func (r *Rig) FollowReport() coord.FollowReport {
	r.T.Helper()
	report, err := r.coord().FollowReport(r.T.Context())
	require.NoError(r.T, err)
	return report
}

// ReloadRequest identifies the latest request to reload a list. It is "" if there has been none.
func (r *Rig) ReloadRequest(list string) string {
	r.T.Helper()
	requests, err := r.coord().ReloadRequests(r.T.Context())
	require.NoError(r.T, err)
	return requests[list]
}

// AwaitFollowing waits until a list of one shard is followed, and the reload
// that this begins with is over. It returns that reload's request.
func (r *Rig) AwaitFollowing(list string) (request string) {
	r.T.Helper()
	r.Await("list "+list+" to be followed and reloaded", func() bool {
		following, _ := r.FollowReport().Following(list, r.Redis.Time(r.T.Context()).Val().UnixMilli())
		progress, _, err := r.coord().Progress(r.T.Context(), coord.Shard{List: list})
		require.NoError(r.T, err)
		request = r.ReloadRequest(list)
		return following && request != "" && progress.Loaded.Request == request
	})
	return request
}
