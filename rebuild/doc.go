// Package rebuild is the one engine behind ticks, warm, verify and follow.
//
// One refresh is three steps, always in this order:
//
//  1. Capture the version of each key, from the Redis master.
//  2. Load the rows, in a snapshot that begins after the capture.
//  3. Swap each key whose version still matches.
//
// [Job.Refresh] does that for one batch. The package returns outcomes; its
// callers log and count them. Times are Redis's epoch milliseconds.
package rebuild
