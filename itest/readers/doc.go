// Package readers tests the stored formats against the libraries that read them.
// Run it with "make test-readers".
package readers
