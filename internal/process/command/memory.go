package command

import "runtime/debug"

// LimitMemory has Go collect garbage before a container's limit is reached. The program's own pages and the kernel's
// buffers need the rest. A limit of zero, or a lower GOMEMLIMIT, changes nothing.
func LimitMemory(bytes int64) {
	if bytes > 0 {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), bytes/10*7))
	}
}
