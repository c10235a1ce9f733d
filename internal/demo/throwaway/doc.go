// Package throwaway runs short-lived servers on loopback, for the demo and
// the tests, and leaves no process or file behind.
//
// Cleanup cannot rest on this program, which may be killed outright. It rests
// on pipes, which the kernel closes however a program ends:
//
//  1. Each child shares a process group with a shell that reads a pipe from
//     this program. When the pipe closes, the shell signals the group.
//  2. Each directory has a shell that reads a pipe held by this program and by
//     the servers that work there. When the last has gone, the shell removes it.
//
// A server counts as started when its own log says so. Nothing connects to a
// port to find out, so a stranger that took the port first is never touched.
package throwaway
