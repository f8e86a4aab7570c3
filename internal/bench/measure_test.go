package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// report gives a figure, in place of the time that the whole benchmark took.
func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
}

// atMost and atLeast give a figure with its goal. A miss fails nothing, since it may be the machine's.
func atMost(b *testing.B, goal, value float64, unit string) {
	report(b, value, unit)
	report(b, goal, "max:"+unit)
}

func atLeast(b *testing.B, goal, value float64, unit string) {
	report(b, value, unit)
	report(b, goal, "min:"+unit)
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// percentile is in milliseconds.
func percentile(samples []time.Duration, p int) float64 {
	slices.Sort(samples)
	return samples[(len(samples)-1)*p/100].Seconds() * 1000
}

var described sync.Once

// describeMachine adds a line to the header of the results.
func (w *world) describeMachine() {
	system, err := procfs.NewDefaultFS()
	require.NoError(w.b, err)
	processors, err := system.CPUInfo()
	require.NoError(w.b, err)
	memory, err := system.Meminfo()
	require.NoError(w.b, err)
	load, err := system.LoadAvg()
	require.NoError(w.b, err)
	postgres := w.number(`SELECT current_setting('server_version_num')::int`)
	fmt.Printf("machine: %d cores (%s), %.0f GB of memory, %s, Postgres %d.%d. The load average was %.1f at the start.\n",
		runtime.NumCPU(), processors[0].ModelName, float64(*memory.MemTotalBytes)/(1<<30), runtime.Version(), postgres/10000, postgres%10000, load.Load1)
}

func (w *world) proc() procfs.Proc {
	proc, err := procfs.NewProc(w.process.PID())
	require.NoError(w.b, err)
	return proc
}

// megabytes returns sark's resident memory, and the most that it has been.
func (w *world) megabytes() (now, peak float64) {
	status, err := w.proc().NewStatus()
	require.NoError(w.b, err)
	return float64(status.VmRSS) / (1 << 20), float64(status.VmHWM) / (1 << 20)
}

// cpuSeconds returns the processor time that sark and its Postgres have used so far.
func (w *world) cpuSeconds() (sark, postgres float64) {
	const ticksPerSecond = 100
	lock, err := os.ReadFile(filepath.Join(w.dbDir, "data", "postmaster.pid"))
	require.NoError(w.b, err)
	postmaster, err := strconv.Atoi(strings.Fields(string(lock))[0])
	require.NoError(w.b, err)
	all, err := procfs.AllProcs()
	require.NoError(w.b, err)
	for _, proc := range all {
		switch stat, err := proc.Stat(); {
		case err != nil: // It has just ended.
		case stat.PID == w.process.PID():
			sark = stat.CPUTime()
		case stat.PID == postmaster || stat.PPID == postmaster:
			postgres += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		}
	}
	return sark, postgres
}

// spent returns the processor time, in seconds, that sark and its Postgres use during do.
func (w *world) spent(do func()) (sark, postgres float64) {
	sarkThen, postgresThen := w.cpuSeconds()
	do()
	sark, postgres = w.cpuSeconds()
	return sark - sarkThen, postgres - postgresThen
}

// throughput reports how many things work does in a second, and the processor time that each takes. A busy
// machine lowers the first figure, and hardly moves the others.
func (w *world) throughput(goal float64, things string, work func() int) {
	var (
		done int
		took time.Duration
	)
	sark, postgres := w.spent(func() { took = timed(func() { done = work() }) })
	atLeast(w.b, goal, float64(done)/took.Seconds(), things+"/s")
	report(w.b, sark*1000/float64(done), "sark-cpu-ms")
	report(w.b, postgres*1000/float64(done), "postgres-cpu-ms")
}
