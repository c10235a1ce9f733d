package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkScale refreshes ever more present keys. Target: ten times the keys take
// at most 11 times the time and memory. The last size needs about 12 GiB.
func BenchmarkScale(b *testing.B) {
	for _, keys := range []int{100, 10_000, 100_000, 1_000_000, 10_000_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			s := newSite(b, typicalItems(keys))
			s.neverDue()
			s.idList = nil
			s.warm("items")
			var peak float64
			millis := medianMillis(3, func() {
				warm := s.Start("warm", "--list", "items")
				for polls := time.Tick(2 * time.Millisecond); warm.Running(); <-polls {
					peak = max(peak, peakMiB(warm.Pid))
				}
				warm.Succeed()
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(millis, "warm-ms")
			b.ReportMetric(peak, "warm-MiB")
			b.ReportMetric(medianMillis(1, func() { s.MustRun("verify", "--list", "items") }), "verify-ms")

			daemon := s.daemon()
			b.ReportMetric(1000*float64(keys)/s.reload(daemon, "items"), "daemon-ms")
			b.ReportMetric(peakMiB(daemon.Pid), "daemon-MiB")
			b.ReportMetric(medianMillis(5, func() { s.MustRun("status") }), "status-ms")
			b.ReportMetric(medianMillis(5, func() { daemon.Get("/") }), "page-ms")
		})
	}
}

// peakMiB is a running process's highest resident memory, or 0 off Linux. The
// rusage of an ended one would not do: it starts from its parent's.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}
