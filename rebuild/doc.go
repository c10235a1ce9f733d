// Package rebuild is the one engine behind ticks, warm and following.
//
// One refresh is three steps, always in this order:
//
//  1. Capture the version of each key, from the Redis master.
//  2. Load the rows, in a snapshot that begins after the capture.
//  3. Swap each key whose version still matches.
//
// [Job.Refresh] does that for one batch, as package policy decides, and leaves
// in each [Task] when and how its key is to be tried next. Its callers queue the
// tasks, and log and count the outcomes. Times are Redis's epoch milliseconds.
package rebuild
