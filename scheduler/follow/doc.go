// Package follow refreshes a registered id as soon as a commit touches it.
//
// Changes arrive by logical replication, on a temporary slot. Each is only a
// hint that names an id: the value comes from the list's query, through the
// engine and its swap. So a hint that is repeated, late or out of order does no
// harm, and neither does a second follower.
//
//	stream ─ decoder ─ barrier ─┬─ queue ─ refresh   (one listFollower for each list)
//	                            └─ queue ─ refresh
//
// What does harm is a hint that is lost, or acted on too soon. Postgres sends a
// commit once it is in the log, which can be before a new snapshot shows it, so
// the barrier holds each until one does. And whatever may have lost a hint ends in a
// reload of the list: a start, a TRUNCATE, a full queue, a failed load, or a
// change to the tables or the publication.
package follow
