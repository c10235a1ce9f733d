package ops

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/pause"
)

// ErrEdited ends a run by hand whose list is no longer what it began with.
var ErrEdited = errors.New("the list was edited or removed during the run; run the command again")

const watchEvery = 500 * time.Millisecond

// WhileUnedited runs work, and cancels it if the list's definition or cap
// changes. The error is then [ErrEdited], also if work had just finished.
func WhileUnedited(parent context.Context, registry *hotkeys.Registry, list hotkeys.List, work func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(parent)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for pause.For(ctx, watchEvery) == nil {
			if edited(ctx, registry, list) {
				stop(ErrEdited)
			}
		}
	})
	err := work(ctx)
	stop(nil)
	watcher.Wait()
	if err == nil && edited(parent, registry, list) {
		return ErrEdited
	}
	return err
}

// edited says no if the registry cannot be read: the source may be another server.
func edited(ctx context.Context, registry *hotkeys.Registry, before hotkeys.List) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	list, err := registry.List(ctx, before.Name)
	return errors.Is(err, hotkeys.ErrNoSuchList) ||
		err == nil && (list.Definition() != before.Definition() || list.MaxKeysPerSecond != before.MaxKeysPerSecond)
}
