//go:build linux

package native

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

// outgrows reports whether a process has ever had more resident than a limit, by the time that ctx ends. It stands in for a
// cgroup, which would also count the kernel's buffers.
func outgrows(ctx context.Context, pid int, limit int64) bool {
	for tick := time.Tick(500 * time.Millisecond); limit > 0; {
		select {
		case <-ctx.Done():
			return false
		case <-tick:
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // One that has ended has no memory.
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kib int64
		if _, _ = fmt.Sscan(rest, &kib); kib<<10 > limit {
			return true
		}
	}
	return false
}
