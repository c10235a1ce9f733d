package scheduler

import (
	"cmp"
	"context"
	"sync"

	"github.com/preheatd/preheatd/internal/coord"
)

// outbox gathers the runners' posts, so that many lists share a round trip.
type outbox struct {
	mu    sync.Mutex
	posts map[*runner]coord.Post
	ready chan struct{}
}

func newOutbox() *outbox {
	return &outbox{posts: map[*runner]coord.Post{}, ready: make(chan struct{}, 1)}
}

// put replaces any post of the runner that has not left yet, except for its sample.
func (o *outbox) put(r *runner, post coord.Post) {
	o.mu.Lock()
	defer o.mu.Unlock()
	post.Sample = cmp.Or(post.Sample, o.posts[r].Sample)
	o.posts[r] = post
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

// take leaves out runners that have stopped: their last word is their sign-off.
func (o *outbox) take() (posts []coord.Post) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for r, post := range o.posts {
		if r.ctx.Err() == nil {
			posts = append(posts, post)
		}
	}
	clear(o.posts)
	return posts
}

func (s *Scheduler) keepPublishing(life context.Context) {
	for {
		select {
		case <-life.Done():
			return
		case <-s.outbox.ready:
		}
		ctx, cancel := s.tickContext(life)
		if err := s.Engine.Coord.Publish(ctx, s.outbox.take()...); err != nil {
			s.warnings.note(life, "a report cannot be published", err)
		}
		cancel()
	}
}
