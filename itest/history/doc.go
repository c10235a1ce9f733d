// Package history tests the promises by chance. Replicas, warm, the Go client
// and plain writers work on the same keys while faults are injected, and a
// checker reads every change to those keys in Redis's own order.
//
// Each row has a version that only grows, and each value says who wrote it. A
// writer announces a version once it has done all that an application must: it
// has committed, and set or deleted the key. A value below its key's announced
// version is outdated. The rules:
//
//  1. No refresh replaces a value with an older one.
//  2. An outdated value has a Redis TTL that ends within 30 s, so that it goes
//     even if every daemon dies. Only a failover can bring back one without.
//  3. With healthy servers, an outdated value is replaced after about 2 s.
//  4. Once all is quiet, Redis equals Postgres.
//
// The seed, HISTORY_SEED, fixes the faults and each actor's choices, but not
// how they interleave. So a violation comes with its key's last events.
package history
