package client

import (
	"maps"
	"sync"
	"time"

	"github.com/preheatd/preheatd/internal/policy"
)

var backoff = policy.Backoff{First: 200 * time.Millisecond, Longest: 5 * time.Second}

// pauses has the keys that are not to be loaded again yet.
type pauses struct {
	limit int
	mu    sync.RWMutex
	keys  map[string]pause
}

// pause follows a load that failed, or one that left its key looking due.
type pause struct {
	until    time.Time
	err      error
	failures int  // in a row
	noRow    bool // what the load found, if it worked
}

func (p *pauses) last(key string) pause {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.keys[key]
}

// failure returns the key's last error for as long as it must not be loaded.
func (p *pauses) failure(key string) error {
	if last := p.last(key); last.err != nil && time.Now().Before(last.until) {
		return last.err
	}
	return nil
}

// confirms reports whether a load has just found a row, or none, as the key says.
func (p *pauses) confirms(key string, noRow bool) bool {
	last := p.last(key)
	return last.err == nil && last.noRow == noRow && time.Now().Before(last.until)
}

func (p *pauses) set(key string, next pause) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.keys[key]; !known && len(p.keys) >= p.limit {
		for other := range p.keys {
			delete(p.keys, other) // any one makes room
			break
		}
	}
	p.keys[key] = next
}

func (p *pauses) clear(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.keys, key)
}

// prune forgets the keys that nobody has tried again.
func (p *pauses) prune() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.keys, func(_ string, last pause) bool { return time.Since(last.until) > backoff.Longest })
}
