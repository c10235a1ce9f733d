// Package history tests the promises by chance. Replicas, warm, the Go client
// and an application work on the same keys while faults are injected, and a
// checker reads every change to those keys in Redis's own order. On some lists
// the application reads with GETEX, or sets a key just before its commit, or the
// keys migrate. One of the faults is eviction.
//
// Each row has a version that only grows, and each value says who wrote it. A
// writer announces a version once it has done all that an application must: it
// has committed, and set or deleted the key. A value below its key's announced
// version is outdated. The rules:
//
//  1. No refresh replaces a committed value with an older one.
//  2. preheatd gives an outdated value no more than 30 s, so that it goes even if
//     every daemon dies. Only a reader or a failover can make it last.
//  3. With healthy servers, an outdated value is replaced after about 2 s,
//     whatever was done to its expiry.
//  4. Once all is quiet, Redis equals Postgres.
//  5. With healthy servers, a commit arrives within the list's ttl, or at once if
//     the list is followed, even where readers keep moving the expiry.
//  6. With healthy servers, a daemon does not put back a value that was set just
//     before its commit. Those who do not wait are kept off such lists: warm,
//     following, and the Go client's loads.
//  7. preheatd neither adds a TTL to the application's key nor removes one, and
//     writes no expiry of 10^14 or more. So a key without a TTL is never evicted.
//
// Formats without a $version have two limits. A fill that a reader has moved past
// 30 s looks like any value to all but its filler. And where the expiry keeps moving,
// bytes alone are compared, so a swap can take a fill for the same bytes before it.
// Rule 2 does not hold for such a fill. If a fault or the end of the run may have
// taken its filler, rules 3 and 4 give it until the key's next phase, as they do a
// value that was put back during a fault.
//
// The seed, HISTORY_SEED, fixes the faults and each actor's choices, but not
// how they interleave. So a violation comes with its key's last events.
package history
