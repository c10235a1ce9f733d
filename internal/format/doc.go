// Package format reads and writes cached values in the bytes that an
// application already uses. It does no I/O.
//
// A format is a JSON template whose slots say where the data, the expiry and a
// version go; docs/formats.md is the reference. Parse compiles a template into
// a run of literal bytes and slots, which Append fills in. Read tries those same
// bytes first and otherwise finds each field by its path, so a template costs what
// the built-in format costs.
//
// Read is strict, because whatever it accepts may be overwritten. A value with
// a field that the template lacks, a repeated field or another time layout
// has a reader that the format does not describe, so it is foreign.
//
// Times are milliseconds since the Unix epoch unless a comment says otherwise.
package format
