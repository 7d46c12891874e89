//go:build !linux

package relay

import "syscall"

// The DLX runs on Linux. These let it build on a contributor's other Unix, where a held caller's leaving goes unnoticed.

func receive(fd uintptr, into []byte) (int, error) { return syscall.Read(int(fd), into) }

func transmit(fd uintptr, data []byte) (int, error) { return syscall.Write(int(fd), data) }

func (s *socket) peer() (finished, broken bool, unread int) {
	return false, s.raw.Control(func(uintptr) {}) != nil, 0
}

func (s *socket) failed() bool { return false }

func limitQueues(string, string, syscall.RawConn) error { return nil }

func (s *socket) queued() (unread, unsent int64) { return 0, 0 }
