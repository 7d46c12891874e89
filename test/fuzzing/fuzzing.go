// Package fuzzing caps what one input of a fuzz test may cost.
package fuzzing

import (
	"fmt"
	"runtime/metrics"
	"testing"
	"time"
)

const (
	// mostTime is far above what any input takes on a busy machine. It is there to end a hang.
	mostTime = 20 * time.Second
	// An input may have mostBytes allocated for it, and bytesPerByte for each of its own.
	mostBytes, bytesPerByte = 64 << 20, 2 << 10
)

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Cap fails the test of an input with a size if that takes too much time or memory. Nothing may run beside it.
func Cap(t *testing.T, size int) {
	t.Helper()
	before := allocated()
	hang := time.AfterFunc(mostTime, func() { panic(fmt.Sprint(t.Name(), " has not ended in ", mostTime)) })
	t.Cleanup(func() {
		hang.Stop()
		if taken := allocated() - before; taken > uint64(mostBytes+bytesPerByte*size) { //nolint:gosec // A length.
			t.Errorf("an input of %d bytes has taken %d MiB", size, taken>>20)
		}
	})
}
