package stored

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// This file packs a report into the 256 KiB that the annotations of an object may take. To miss an app's use is safe:
// each replica checks its own count before it agrees to a sleep.
const (
	// mostAgreements is how many a report has at a time. The others follow once those apps sleep.
	mostAgreements, longestAgreement = 300, 16
	// mostPackedBytes is for 10,000 entries of the longest likely kind, and takes a third more as base64.
	mostPackedBytes = 167 << 10
)

// A packedKey is the start of the SHA-256 of an app's UID. Three unsigned varints follow it: the milliseconds from the
// replica's start to the last use, rounded up, plus one, or 0 for no use; Open; and IgnoredBytes.
type packedKey [6]byte

func packedKeyOf(app types.UID) packedKey {
	sum := sha256.Sum256([]byte(app))
	return packedKey(sum[:])
}

// packed returns the report in its packed form. If even that is full, it leaves out the apps that have been idle longest.
func (r Report) packed() Report {
	plain := r.Apps
	r.Apps, r.Packed, r.PortBits = map[types.UID]AppUse{}, nil, nil
	for _, span := range r.Ports {
		for port := span[0]; port <= span[1]; port++ {
			r.PortBits = append(r.PortBits, make([]byte, max(int(port/8)+1-len(r.PortBits), 0))...)
			r.PortBits[port/8] |= 1 << (port % 8)
		}
	}
	r.Ports = nil
	apps := slices.Sorted(maps.Keys(plain))
	for _, app := range apps {
		if agreed := plain[app].Agreed; agreed != "" && len(r.Apps) < mostAgreements && len(agreed) <= longestAgreement {
			r.Apps[app] = AppUse{Agreed: agreed}
		}
	}
	if r.Uses = r.pack(apps, plain); len(r.Uses) >= mostPackedBytes {
		slices.SortStableFunc(apps, func(a, b types.UID) int {
			return cmp.Or(min(plain[b].Open, 1)-min(plain[a].Open, 1), plain[b].LastUse.Compare(plain[a].LastUse))
		})
		r.Uses = r.pack(apps, plain)
	}
	return r
}

func (r Report) pack(apps []types.UID, uses map[types.UID]AppUse) (data []byte) {
	for _, app := range apps {
		use, key := uses[app], packedKeyOf(app)
		var since int64
		if !use.LastUse.IsZero() {
			since = 1 + int64((max(use.LastUse.Sub(r.Started), 0)+time.Millisecond-1)/time.Millisecond)
		}
		data = append(data, key[:]...)
		for _, number := range []int64{since, int64(use.Open), use.IgnoredBytes} {
			data = binary.AppendUvarint(data, uint64(number)) //nolint:gosec // None is negative.
		}
		if len(data) >= mostPackedBytes {
			break
		}
	}
	return data
}

// unpack reads as much as is whole. Two apps with one key each get the use of both.
func (r *Report) unpack(data []byte, unit time.Duration) {
	for len(data) > len(packedKey{}) {
		key := packedKey(data)
		data = data[len(key):]
		var numbers [3]int64
		for i := range numbers {
			number, size := binary.Uvarint(data)
			if size <= 0 {
				return
			}
			numbers[i], data = int64(number), data[size:] //nolint:gosec // It was an int64.
		}
		if r.unpacked == nil {
			r.unpacked = map[packedKey]AppUse{}
		}
		use := r.unpacked[key]
		if last := r.Started.Add(time.Duration(numbers[0]-1) * unit); numbers[0] > 0 && last.After(use.LastUse) {
			use.LastUse = last
		}
		use.Open, use.IgnoredBytes = use.Open+int(numbers[1]), use.IgnoredBytes+numbers[2]
		r.unpacked[key] = use
	}
}
