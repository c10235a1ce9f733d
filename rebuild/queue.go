package rebuild

import (
	"cmp"
	"math"
)

// queue is writes that wait, first in and first out.
type queue []write

func (q queue) due() int64 {
	if len(q) == 0 {
		return math.MaxInt64
	}
	return q[0].Due
}

// take removes up to limit writes that are due, or fewer if one of them asks for a smaller batch.
func (q *queue) take(limit int, now int64) []write {
	n := 0
	for n < min(limit, len(*q)) && (*q)[n].Due <= now {
		limit = min(limit, cmp.Or((*q)[n].BatchLimit(), limit))
		n++
	}
	n = min(n, limit)
	writes := (*q)[:n:n]
	*q = (*q)[n:]
	return writes
}
