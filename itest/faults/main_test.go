// Package faults tests what preheatd does while a server, the network or one of its own replicas misbehaves.
package faults

import (
	"testing"
	"time"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	key  = "shop:1"
	swap = "\r\nset\r\n$2\r\nvr\r\n" // in the script call that replaces values
	fill = "\r\nfill\r\n"
)

// due is a value of shop:1 that is past its logical expiry.
func due() string { return rig.AppEnvelope(1, "stale", time.Now().Add(-time.Second)) }

// loadsOver watches for that long, and returns the loads of that time.
func loadsOver(r *rig.Rig, length time.Duration, daemon *rig.Process) []rig.Load {
	r.T.Helper()
	began := time.Now()
	r.Throughout(length, "the daemon runs", daemon.Running)
	return r.Loads(began)
}
