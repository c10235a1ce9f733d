package rebuild

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
)

// MaxBatchKeys is the size of a batch of small values.
const MaxBatchKeys = 1000

const (
	firstBatchKeys = 32        // until the size of the values is known
	leastBatchKeys = 4         // up to four times batchBytes, since a statement has its own cost
	batchBytes     = 512 << 10 // what the workers hold then stays in the CPU's cache
	// cappedBatches is how many batches a second of the cap is cut into.
	cappedBatches = 10

	maxCaptureBytes = 4 << 20
	sizeProbes      = 16
	unprobedKeys    = 8
)

var errOwnKey = errors.New("its key would be one of preheatd's own")

// Keys reads a list's keys, whatever their format, in batches that suit their size and the list's cap.
type Keys struct {
	list       hotkeys.List
	store      *casscript.Store
	coord      *coord.Coord
	valueBytes atomic.Int64
}

// Keys returns the reader of a list's keys.
func (e *Engine) Keys(list hotkeys.List) *Keys {
	return &Keys{list: list, store: e.Store, coord: e.Coord}
}

// Capture reads as many of the ids' keys, from the first on, as fit in memory at once. It may leave out the Redis expiries.
func (k *Keys) Capture(ctx context.Context, ids []string, withExpiries bool) (names []string, snaps []casscript.Snapshot) {
	names = k.list.KeyPattern.Keys(ids)
	if _, err := k.store.Now(ctx); err != nil {
		return names, slices.Repeat([]casscript.Snapshot{{Err: err}}, len(ids))
	}
	names = names[:k.affordable(ctx, names)]
	if withExpiries {
		snaps = k.store.Capture(ctx, names)
	} else {
		snaps = k.store.CaptureValues(ctx, names)
	}
	size, present := 0, 0
	for i := range snaps {
		if strings.HasPrefix(names[i], k.coord.Prefix()) {
			snaps[i] = casscript.Snapshot{Err: errOwnKey}
		} else if len(snaps[i].Value) > 0 {
			size, present = size+len(snaps[i].Value), present+1
		}
	}
	k.noteSize(size, present)
	return names, snaps
}

// Outage returns the error of a capture in which Redis failed every key. With
// fewer, one cluster node is down, and work on the others goes on.
func Outage(snaps []casscript.Snapshot) (err error) {
	for i := range snaps {
		if err = snaps[i].Err; err == nil || errors.Is(err, casscript.ErrNotString) || errors.Is(err, errOwnKey) {
			return nil
		}
	}
	return err
}

// AwaitCap waits until the list's cap allows the loading of that many keys.
func (k *Keys) AwaitCap(ctx context.Context, keys int) (waited time.Duration, err error) {
	if k.list.MaxKeysPerSecond == 0 {
		return 0, nil
	}
	return k.coord.AwaitCap(ctx, k.list.Name, keys, k.list.MaxKeysPerSecond)
}

// BatchSize is how many ids to pass to one call, given the values seen so far and the cap.
func (k *Keys) BatchSize() int {
	if limit := k.list.MaxKeysPerSecond; limit > 0 {
		return min(k.readSize(), max(1, limit/cappedBatches))
	}
	return k.readSize()
}

// Weight is how many small values take as much memory as that many of the list's, up to a full batch.
func (k *Keys) Weight(ids int) int { return min(MaxBatchKeys, ids*MaxBatchKeys/k.readSize()) }

func (k *Keys) readSize() int {
	if size := k.valueBytes.Load(); size > 0 {
		return int(min(MaxBatchKeys, max(1, batchBytes/size, min(leastBatchKeys, 4*batchBytes/size))))
	}
	return firstBatchKeys
}

// noteSize follows growing values at once, and shrinking ones gradually.
func (k *Keys) noteSize(bytes, values int) {
	if values > 0 {
		k.valueBytes.Store(max(1, int64(bytes/values), k.valueBytes.Load()/2))
	}
}

// affordable measures a few keys first: batches are sized by the values seen so far, and these may be far larger.
func (k *Keys) affordable(ctx context.Context, names []string) int {
	if len(names) <= unprobedKeys {
		return len(names)
	}
	stride := (len(names) + sizeProbes - 1) / sizeProbes
	probes := make([]string, 0, sizeProbes)
	for part := range slices.Chunk(names, stride) {
		probes = append(probes, part[len(part)-1])
	}
	total := 0
	for n, size := range k.store.Sizes(ctx, probes) {
		if total += size * stride; total > maxCaptureBytes {
			fitting := (maxCaptureBytes - (total - size*stride)) / size
			return min(len(names), max(1, n*stride+fitting))
		}
	}
	return len(names)
}
