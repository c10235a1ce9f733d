package load

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/internal/policy"
)

const (
	// A large batch is given up when this many of its ids have failed, and none has worked.
	largeBatch, probes = 64, 16
	// A batch with many bad ids is slowed down after its first loads.
	promptLoads = 64
	loadPause   = 5 * time.Millisecond
)

func mayBeOneID(err error) bool {
	_, may := errors.AsType[*IDError](err)
	return may
}

// isolate loads around the ids that made a batch fail with cause.
func (s *Source) isolate(ctx context.Context, ids []string, cause error, buffer *[]byte) ([]Row, error) {
	if _, err := s.loadTogether(ctx, nil, buffer); err != nil {
		return nil, err // no id is at fault
	}
	loaded, loads := map[string]Row{}, 0
	failed, err := policy.Isolate(ids, cause, policy.Isolation[string]{
		Try: func(part []string) error {
			if loads++; loads > promptLoads {
				if err := pause.For(ctx, loadPause); err != nil {
					return err
				}
			}
			rows, err := s.loadTogether(ctx, part, buffer)
			for i, row := range rows {
				loaded[part[i]] = row
			}
			return err
		},
		MayBeOneItem: mayBeOneID,
		MayProbe:     func(failed int) bool { return failed < probes || len(ids) < largeBatch },
		Perm:         rand.Perm,
	})
	if err != nil && !errors.Is(err, policy.ErrNoneWorks) {
		return nil, err
	}
	rows := make([]Row, len(ids))
	for i, id := range ids {
		if rows[i] = loaded[id]; failed[id] != nil {
			rows[i] = Row{Err: failed[id]}
		}
	}
	return rows, nil
}
