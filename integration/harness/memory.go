package harness

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/tenants"
)

const Million = 1_000_000

// MemoryOf returns a figure of a process's resident memory, by Linux's name for it.
func MemoryOf(tb testing.TB, p *Process, figure string) tenants.Size {
	tb.Helper()
	status := Must(os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/status"))(tb)
	_, rest, _ := strings.Cut(string(status), figure+":")
	return tenants.Size(Must(strconv.Atoi(strings.Fields(rest)[0]))(tb)) * tenants.KiB
}

func PeakMemory(tb testing.TB, p *Process) tenants.Size { return MemoryOf(tb, p, "VmHWM") }
