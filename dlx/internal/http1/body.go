package http1

import (
	"bytes"
	"strings"
)

type bodyState int

const (
	done bodyState = iota
	counted
	untilClose
	// The rest are the places in a chunked body.
	sizeStart
	sizeDigits
	extension
	sizeEnd
	chunk
	chunkEnd
	chunkEndLF
	trailerStart
	trailer
	lastLF
)

// A Body follows one message's body to its end. The zero value is at its end.
type Body struct {
	state bodyState
	left  uint64
}

func sized(length uint64) Body {
	if length == 0 {
		return Body{}
	}
	return Body{counted, length}
}

// Done reports whether the body has ended.
func (b *Body) Done() bool { return b.state == done }

// Streams reports whether more is to come, of a length that is not known.
func (b *Body) Streams() bool { return b.state != done && b.state != counted }

// Left returns how many bytes are known to be still to come.
func (b *Body) Left() uint64 { return b.left }

// Scan returns how many bytes at the start of data belong to the body, and false if its chunks are unreadable.
func (b *Body) Scan(data []byte) (int, bool) {
	n := 0
	for n < len(data) && b.state != done {
		switch b.state {
		case untilClose:
			return len(data), true
		case counted, chunk:
			take := min(uint64(len(data)-n), b.left)
			n += int(take) //nolint:gosec // At most a length.
			b.left -= take
			if b.left == 0 && b.state == chunk {
				b.state = chunkEnd
			} else if b.left == 0 {
				b.state = done
			}
		case trailer:
			end := bytes.IndexByte(data[n:], '\n')
			if end < 0 {
				return len(data), true
			}
			n, b.state = n+end+1, trailerStart
		default:
			if !b.step(data[n]) {
				return n, false
			}
			n++
		}
	}
	return n, true
}

// step takes one byte of a chunked body's framing.
func (b *Body) step(c byte) bool {
	digit := strings.IndexByte("0123456789abcdef", c)
	if 'A' <= c && c <= 'F' {
		digit = int(c-'A') + 10
	}
	switch s := b.state; {
	case (s == sizeStart || s == sizeDigits) && digit >= 0 && b.left < 1<<56:
		b.state, b.left = sizeDigits, b.left<<4|uint64(digit)
	case (s == sizeDigits || s == extension) && c == '\r':
		b.state = sizeEnd
	case s == sizeDigits && (c == ';' || c == ' ' || c == '\t'), s == extension && c != '\n':
		b.state = extension
	case s == sizeEnd && c == '\n' && b.left > 0:
		b.state = chunk
	case s == sizeEnd && c == '\n':
		b.state = trailerStart
	case s == chunkEnd && c == '\r':
		b.state = chunkEndLF
	case s == chunkEndLF && c == '\n':
		b.state = sizeStart
	case s == trailerStart && c == '\r':
		b.state = lastLF
	case s == trailerStart && c != '\n':
		b.state = trailer
	case s == lastLF && c == '\n':
		b.state = done
	default:
		return false
	}
	return true
}
