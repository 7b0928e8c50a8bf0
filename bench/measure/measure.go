// Package measure has what the benchmarks share: timing a command, and printing
// a figure beside its baseline and its goal.
package measure

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Orders is the table of the benchmarks.
const Orders = `CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, status text, total numeric(12, 2),
	note text, paid boolean, meta jsonb, created_at timestamptz);`

// FillOrders returns the statement that inserts rows of about 200 bytes of JSON.
func FillOrders(first, last int) string {
	return fmt.Sprintf(`INSERT INTO orders SELECT i, i * 7919 %% 100000, (ARRAY['new', 'paid', 'shipped'])[i %% 3 + 1], i %% 100000 / 100.0,
		md5(i::text), i %% 2 = 0, jsonb_build_object('channel', 'web', 'items', i %% 9), '2026-01-01Z'::timestamptz + i * interval '1.001 s'
		FROM generate_series(%d::bigint, %d) i;`, first, last)
}

// RoundTrip is that to a distant server, as on another coast.
const RoundTrip = 80 * time.Millisecond

// Must ends the benchmark on an error.
func Must(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// Cost is what a command took.
type Cost struct {
	Seconds float64
	PeakMiB float64
	Output  string
}

// Command runs a command, which must succeed.
func Command(b testing.TB, cmd *exec.Cmd) Cost {
	b.Helper()
	began := time.Now()
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%v: %v: %s", cmd.Args, err, output)
	}
	return Cost{time.Since(began).Seconds(), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024, string(output)}
}

// Quantile returns the value that this share of the values is below.
func Quantile[T cmp.Ordered](values []T, share float64) T {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)))]
}

// Ratio times ours and a baseline in turns, and prints the pair with the median ratio.
func Ratio(what, baseline, goal string, runs int, ours, theirs func() float64) {
	pairs := make([][2]float64, runs)
	for i := range pairs {
		pairs[i] = [2]float64{ours(), theirs()}
	}
	slices.SortFunc(pairs, func(a, b [2]float64) int { return cmp.Compare(a[0]/a[1], b[0]/b[1]) })
	median := pairs[runs/2]
	fmt.Printf("%s: %.2f of %s (%.2f s against %.2f s; %s)\n", what, median[0]/median[1], baseline, median[0], median[1], goal)
}

// Idle watches a running process for a while, and returns its share of a core and its resident MiB. It needs Linux.
func Idle(b testing.TB, pid int, period time.Duration) (core, residentMiB float64) {
	b.Helper()
	const (
		userTicks, systemTicks, residentPages = 13, 14, 23
		ticksPerSecond                        = 100
	)
	field := func(i int) float64 {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		Must(b, err)
		value, err := strconv.ParseFloat(strings.Fields(string(stat))[i], 64)
		Must(b, err)
		return value
	}
	before := field(userTicks) + field(systemTicks)
	time.Sleep(period)
	return (field(userTicks) + field(systemTicks) - before) / ticksPerSecond / period.Seconds(), field(residentPages) * float64(os.Getpagesize()) / (1 << 20)
}
