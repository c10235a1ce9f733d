package rig

import (
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/board"
)

// FollowedShops is an assignment for [Rig.Shops]. The list also needs "follow setup".
const FollowedShops = "follow = '{public.shop.id}'"

// FollowReport is the follower's last report.
func (r *Rig) FollowReport() board.FollowReport {
	r.T.Helper()
	report, err := board.New(r.Redis, board.DefaultPrefix).FollowReport(r.T.Context())
	require.NoError(r.T, err)
	return report
}

// ReloadRequest identifies the latest request to reload a list. It is "" if there has been none.
func (r *Rig) ReloadRequest(list string) string {
	r.T.Helper()
	requests, err := board.New(r.Redis, board.DefaultPrefix).ReloadRequests(r.T.Context())
	require.NoError(r.T, err)
	return requests[list]
}

// AwaitFollowing waits until a list of one shard is followed, and the reload
// that this begins with is over. It returns that reload's request.
func (r *Rig) AwaitFollowing(list string) (request string) {
	r.T.Helper()
	shared := board.New(r.Redis, board.DefaultPrefix)
	r.Await("list "+list+" to be followed and reloaded", func() bool {
		following, _ := r.FollowReport().Following(list, r.Redis.Time(r.T.Context()).Val().UnixMilli())
		progress, _, err := shared.Progress(r.T.Context(), board.Shard{List: list})
		require.NoError(r.T, err)
		request = r.ReloadRequest(list)
		return following && request != "" && progress.Loaded.Request == request
	})
	return request
}
