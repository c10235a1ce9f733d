package coord

import (
	"context"
	"slices"
)

// FollowReport is how following is doing, as the elected follower last saw it.
type FollowReport struct {
	Follower string `json:"follower"`
	At       int64  `json:"at"`
	Until    int64  `json:"until"` // the follower counts as gone after this
	// Lists are those whose commits are arriving.
	Lists []string `json:"lists"`
	// Problems says, for each other list with follow, why not.
	Problems map[string]string `json:"problems"`
}

// Following reports whether a list's commits are being followed at now, and if not, why.
func (r FollowReport) Following(list string, now int64) (following bool, problem string) {
	switch {
	case r.Until <= now:
		return false, "no replica is following commits"
	case slices.Contains(r.Lists, list):
		return true, ""
	case r.Problems[list] != "":
		return false, r.Problems[list]
	default:
		return false, "the follower has not picked the list up yet"
	}
}

// FollowLockKey is the key of the follower's lock.
func (b *Coord) FollowLockKey() string   { return b.key("follow:lock") }
func (b *Coord) followReportKey() string { return b.key("follow:report") }

// PublishFollow stores the follower's report.
func (b *Coord) PublishFollow(ctx context.Context, report FollowReport) error {
	err := b.rdb.Set(ctx, b.followReportKey(), encode(report), retention).Err()
	return failed("publish the follower's report in Redis", err)
}

// FollowReport returns the follower's last report, which is empty if there has been none.
func (b *Coord) FollowReport(ctx context.Context) (report FollowReport, err error) {
	_, err = getJSON(b.rdb.Get(ctx, b.followReportKey()), &report)
	return report, err
}
