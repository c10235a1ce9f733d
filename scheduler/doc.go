// Package scheduler decides when keys are refreshed, and by which replica.
//
// Each tick, every replica renews the Redis locks that it holds and tries for
// free ones, up to its share. The holder of a shard's lock has a runner for it.
// The runner sweeps the shard's keys to learn when each is due, and hands the
// due ones to the engine in batches.
//
// Redis decides who holds a lock, and Redis's clock decides what is due. A
// runner's own clock only measures intervals.
//
// The lock only saves work. A holder that stalls past its lock may wake beside
// its successor and finish a batch; the swap then refuses whatever the successor
// or an application has written since. What a runner remembers of its keys is
// lost with it. Its successor takes their data for someone else's, and reads the
// rows whose phases have passed since the last report.
package scheduler
