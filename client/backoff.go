package client

import (
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	firstBackoff   = 200 * time.Millisecond
	longestBackoff = 5 * time.Second
)

// backoffDelay doubles with each attempt. The jitter parts keys that failed together.
func backoffDelay(attempt int) time.Duration {
	delay := min(firstBackoff<<min(attempt-1, 16), longestBackoff)
	return delay/2 + rand.N(delay/2)
}

// backoff remembers the keys whose last load failed.
type backoff struct {
	limit    int
	mu       sync.RWMutex
	failures map[string]failure
}

type failure struct {
	count int
	until time.Time
	err   error
}

func newBackoff(limit int) *backoff {
	return &backoff{limit: limit, failures: map[string]failure{}}
}

func (b *backoff) last(key string) failure {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.failures[key]
}

// check returns the key's last error for as long as it must not be loaded.
func (b *backoff) check(key string) error {
	if f := b.last(key); f.err != nil && time.Now().Before(f.until) {
		return f.err
	}
	return nil
}

func (b *backoff) remaining(key string) time.Duration {
	return max(0, time.Until(b.last(key).until))
}

func (b *backoff) fail(key string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := b.failures[key].count + 1
	if count == 1 && len(b.failures) >= b.limit {
		for other := range b.failures {
			delete(b.failures, other) // any one makes room
			break
		}
	}
	b.failures[key] = failure{count: count, until: time.Now().Add(backoffDelay(count)), err: err}
}

func (b *backoff) clear(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.failures, key)
}

// prune forgets the keys that nobody has tried again.
func (b *backoff) prune() {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.failures, func(_ string, f failure) bool { return time.Since(f.until) > longestBackoff })
}
