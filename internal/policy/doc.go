// Package policy says what a cached key is, and what to do with it. The daemon,
// the commands and the client all write through it. It does no I/O and reads no
// clock: times are Redis's epoch milliseconds, and the caller passes them in.
//
// One refresh of a key makes these calls:
//
//	key := rules.Classify(name, snapshot)  // what it holds
//	memory.Observe(&key, now)              // what has happened to it
//	memory.Plan(&key, mode, now)           // whether to load its row
//	memory.Decide(&key, mode, read, …)     // the guarded change, if any
//	memory.Record(&key, &decision, …)      // how the swap ended
//	memory.Due(&key, now)                  // when to come back
//
// The Redis expiry is only a backstop, since readers, migrations and eviction all
// act on it. What must be known of a key is in a [Memory]: the data that was last
// seen, and the next read that is owed. Losing that costs loads, and so does any
// guess, such as that a key may be a fill. No guess leads to a write.
//
// docs/protocol.md states the rules, and model_test.go searches them for races.
package policy
