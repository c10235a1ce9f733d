package rebuild

import (
	"context"
	"slices"
)

// MaxBatchKeys is the size of a batch of small values.
const MaxBatchKeys = 1000

const (
	firstBatchKeys = 32        // until the size of the values is known
	leastBatchKeys = 4         // up to four times batchBytes, since a statement has its own cost
	batchBytes     = 512 << 10 // what the workers hold then stays in the CPU's cache
	// cappedBatches is how many batches a second of the cap is cut into.
	cappedBatches = 10
)

// BatchSize is how many ids to pass to one call, given the values seen so far and the cap.
func (j *Job) BatchSize() int {
	if limit := j.List.MaxKeysPerSecond; limit > 0 {
		return min(j.readSize(), max(1, limit/cappedBatches))
	}
	return j.readSize()
}

// Weight is how many small values take as much memory as that many of the list's, up to a full batch.
func (j *Job) Weight(ids int) int { return min(MaxBatchKeys, ids*MaxBatchKeys/j.readSize()) }

func (j *Job) readSize() int {
	if size := j.valueBytes.Load(); size > 0 {
		return int(min(MaxBatchKeys, max(1, batchBytes/size, min(leastBatchKeys, 4*batchBytes/size))))
	}
	return firstBatchKeys
}

// noteSize follows growing values at once, and shrinking ones gradually.
func (j *Job) noteSize(bytes, values int) {
	if values > 0 {
		j.valueBytes.Store(max(1, int64(bytes/values), j.valueBytes.Load()/2))
	}
}

const (
	maxCaptureBytes = 4 << 20
	sizeProbes      = 16
	unprobedKeys    = 8
)

// affordable returns how many of the ids, from the first on, to capture at once.
// Batches are sized by the values seen so far, and these may be far larger, so
// a few of them are measured first.
func (j *Job) affordable(ctx context.Context, ids []string) int {
	if len(ids) <= unprobedKeys {
		return len(ids)
	}
	stride := (len(ids) + sizeProbes - 1) / sizeProbes
	probes := make([]string, 0, sizeProbes)
	for part := range slices.Chunk(ids, stride) {
		probes = append(probes, part[len(part)-1])
	}
	total := 0
	for n, size := range j.engine.Store.Sizes(ctx, j.List.KeyPattern.Keys(probes)) {
		if total += size * stride; total > maxCaptureBytes {
			fitting := (maxCaptureBytes - (total - size*stride)) / size
			return min(len(ids), max(1, n*stride+fitting))
		}
	}
	return len(ids)
}
