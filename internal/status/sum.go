package status

import (
	"cmp"

	"github.com/preheatd/preheatd/internal/coord"
)

// Sum returns the reports of a list's shards as one: counts and rates added, and the latest success and error.
func Sum(reports []coord.Report) (sum coord.Report) {
	for _, r := range reports {
		sum.Keys += r.Keys
		sum.Unchecked += r.Unchecked
		sum.Missing += r.Missing
		sum.NoRow += r.NoRow
		sum.Provisional += r.Provisional
		sum.Foreign += r.Foreign
		sum.Failing += r.Failing
		sum.Ahead += r.Ahead
		sum.Overdue += r.Overdue
		sum.Backlog += r.Backlog
		sum.Rate += r.Rate
		sum.Throttled = sum.Throttled || r.Throttled
		sum.Broken, sum.SafeBroken = cmp.Or(sum.Broken, r.Broken), cmp.Or(sum.SafeBroken, r.SafeBroken)
		sum.Troubles = append(sum.Troubles, r.Troubles...)
		sum.LastSuccess = max(sum.LastSuccess, r.LastSuccess)
		if r.LastErrorAt > sum.LastErrorAt {
			sum.LastError, sum.SafeLastError, sum.LastErrorAt = r.LastError, r.SafeLastError, r.LastErrorAt
		}
	}
	return sum
}

// pastOf is what still holds of a report whose runner has gone.
func pastOf(r coord.Report) coord.Report {
	return coord.Report{LastSuccess: r.LastSuccess, LastError: r.LastError, SafeLastError: r.SafeLastError, LastErrorAt: r.LastErrorAt}
}
