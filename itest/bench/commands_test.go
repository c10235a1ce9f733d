package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func medianMillis(runs int, work func()) float64 {
	return median(inTurn(runs, func() float64 { return 1000 / rate(1, work) })[0])
}

// BenchmarkCommands times whole processes on a list of a million, beside a
// daemon. Target: 100 ms for status, inspect and the warm of one key.
func BenchmarkCommands(b *testing.B) {
	s := newSite(b, typicalItems(1_000_000))
	s.warm("items")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(9, func() { s.MustRun("status") }), "status-no-daemon-ms")
	b.ReportMetric(medianMillis(3, func() { s.MustRun("verify", "--list", "items") }), "verify-ms")

	daemon := s.daemon()
	s.awaitQuiet("items")
	for name, args := range map[string][]string{
		"status": {"status"}, "inspect": {"inspect", "item:777777"}, "warm-one": {"warm", "--list", "items", "--ids", "777777"},
	} {
		b.ReportMetric(medianMillis(9, func() { s.MustRun(args...) }), name+"-ms")
	}
	b.ReportMetric(medianMillis(9, func() { daemon.Get("/") }), "page-ms")
	stop(b, daemon)

	file := filepath.Join(b.TempDir(), "ids.txt")
	require.NoError(b, os.WriteFile(file, []byte(strings.Join(s.idList, "\n")), 0o600))
	s.Exec("TRUNCATE preheat.hot_keys")
	b.ReportMetric(medianMillis(1, func() { s.MustRun("keys", "add", "--list", "items", "--ids-file", file) }), "keys-add-ms")
}

// BenchmarkManyLists times what shows all of 1,000 lists.
func BenchmarkManyLists(b *testing.B) {
	s := newSite(b, typicalItems(100_000))
	s.splitInto(1000)
	daemon := s.daemon()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(1, func() { s.until("every key to settle", func() bool { return s.writes() >= s.keys }) }), "fill-and-settle-ms")
	b.ReportMetric(medianMillis(5, func() { s.MustRun("status") }), "status-ms")
	b.ReportMetric(medianMillis(5, func() { daemon.Get("/") }), "page-ms")
	b.ReportMetric(medianMillis(5, func() { daemon.Get("/metrics") }), "metrics-ms")
}

// BenchmarkScale warms ever more present keys. Target: ten times the keys take
// at most 11 times the time and memory. The last size needs about 12 GiB.
func BenchmarkScale(b *testing.B) {
	for _, keys := range []int{100, 10_000, 100_000, 1_000_000, 10_000_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			s := newSite(b, typicalItems(keys))
			s.idList = nil
			s.warm("items")
			var peak float64
			millis := medianMillis(3, func() {
				warm := s.Start("warm", "--list", "items")
				for polls := time.Tick(2 * time.Millisecond); warm.Running(); <-polls {
					peak = max(peak, peakMiB(warm.Pid()))
				}
				warm.Succeed()
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(millis, "ms")
			b.ReportMetric(peak, "MiB")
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
