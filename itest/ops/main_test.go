// Package ops tests what an operator sees: probes, metrics, status, the page, and the documented privileges.
package ops

import (
	"testing"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
