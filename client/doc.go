// Package client is the read side of preheatd for Go applications: a typed
// cache over the application's own go-redis client, single or cluster. It works
// on the same keys as the daemon, or without one.
//
// A hit is one GET. A stale value is returned at once and rebuilt in the
// background; [Mode] has the alternatives. A miss takes one path:
//
//  1. Callers in one process share one task for the key.
//  2. The task takes the key's lease in Redis. Other processes wait for it.
//  3. It reads the key again, since the last holder may have written it.
//  4. It calls the [Loader].
//  5. It writes, if it still has the lease and the key is as it was in step 3.
//
// [Cache.Set] and [Cache.Invalidate] revoke the lease, so from any process they
// defeat a load in flight. A plain DEL of an absent key leaves no trace, so what
// a miss writes is provisional: a second load settles it about 2 s later, and
// without one it lapses within 30 s.
//
// Expiry is judged on Redis's clock, not on this process's.
package client
