package overview

import (
	"cmp"

	"github.com/preheatd/preheatd/internal/board"
)

// Sum returns the reports of a list's shards as one: counts and rates added, and the latest success and error.
func Sum(reports []board.Report) (sum board.Report) {
	for _, r := range reports {
		sum.Keys += r.Keys
		sum.Unchecked += r.Unchecked
		sum.Missing += r.Missing
		sum.NoRow += r.NoRow
		sum.Provisional += r.Provisional
		sum.Foreign += r.Foreign
		sum.Failing += r.Failing
		sum.Overdue += r.Overdue
		sum.Backlog += r.Backlog
		sum.Rate += r.Rate
		sum.Throttled = sum.Throttled || r.Throttled
		sum.Broken, sum.BrokenGist = cmp.Or(sum.Broken, r.Broken), cmp.Or(sum.BrokenGist, r.BrokenGist)
		sum.Troubles = append(sum.Troubles, r.Troubles...)
		sum.LastSuccess = max(sum.LastSuccess, r.LastSuccess)
		if r.LastErrorAt > sum.LastErrorAt {
			sum.LastError, sum.LastErrorGist, sum.LastErrorAt = r.LastError, r.LastErrorGist, r.LastErrorAt
		}
	}
	return sum
}

// pastOf is what still holds of a report whose runner has gone.
func pastOf(r board.Report) board.Report {
	return board.Report{LastSuccess: r.LastSuccess, LastError: r.LastError, LastErrorGist: r.LastErrorGist, LastErrorAt: r.LastErrorAt}
}
