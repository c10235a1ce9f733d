// Package casscript is the only code that changes a cached key.
//
// Redis decides every race. A caller takes a [Snapshot] before it reads the
// database and hands it back with its [Change]; a script, or for a large value a
// transaction, applies the change only if the key is still as the snapshot shows it:
//
//  1. A captures the key and reads the old row.
//  2. A stalls, for any length of time.
//  3. B commits a new row, then writes or deletes the key.
//  4. A wakes and swaps. The key no longer matches, so A is refused.
//
// No lock takes part in this, so a stalled lock holder can do no harm.
//
// The comparison covers the whole stored value, since an application may edit
// a value and keep its version field. Where bytes can repeat, a [Guard] adds the
// key's expiry, or a [Watch]. Step 4 cannot refuse A if the key was absent in
// step 1 and deleted in step 3: Redis keeps no trace of that. Package policy
// chooses the guard, and says what follows where none is enough.
//
// All times are epoch milliseconds on Redis's clock.
package casscript
