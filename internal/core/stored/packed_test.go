package stored

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

func uidOf(i int) types.UID { return types.UID(fmt.Sprintf("%08d-0000-4000-8000-000000000000", i)) }

// busyReport has every other port bound, and apps whose use is the older the later they come.
func busyReport(apps int) Report {
	now := time.Unix(2e9, 5e8)
	r := Report{Started: now.AddDate(-1, 0, 0), Apps: map[types.UID]AppUse{}}
	for port := int32(4200); port < 30000; port += 2 {
		r.Ports = append(r.Ports, [2]int32{port, port})
	}
	for i := range apps {
		r.Apps[uidOf(i)] = AppUse{LastUse: now.Add(-time.Duration(i) * time.Millisecond), IgnoredBytes: 1<<34 + int64(i), Agreed: "ABCDEFGHIJKL"}
	}
	return r
}

func readBack(t *testing.T, r Report) Report {
	t.Helper()
	text := r.String()
	if len(ReportKey)+len(text) > 256<<10 {
		t.Fatalf("a report of %d apps takes %d bytes", len(r.Apps), len(text))
	}
	return ReadReport(&metav1.ObjectMeta{Annotations: map[string]string{ReportKey: text}})
}

func TestReportHasTenThousandAppsAndAnyPorts(t *testing.T) {
	t.Parallel()
	r := busyReport(10000)
	r.Apps[uidOf(9999)] = AppUse{Open: 300}
	read, agreed := readBack(t, r), 0
	read.Shift(time.Hour)
	for uid, want := range r.Apps {
		got := read.Use(uid)
		if !want.LastUse.IsZero() {
			want.LastUse = want.LastUse.Add(time.Hour)
		}
		if late := got.LastUse.Sub(want.LastUse); late < 0 || late >= time.Second || got.Open != want.Open || got.IgnoredBytes != want.IgnoredBytes {
			t.Fatalf("%+v is read as %+v", want, got)
		}
		if got.Agreed != "" {
			agreed++
		}
	}
	if agreed != leastAgreements+(mostPackedBytes-len(read.Uses))/agreementBytes || read.Use("another") != (AppUse{}) {
		t.Errorf("%d agreements are read, and for another app %+v", agreed, read.Use("another"))
	}
	for port := int32(4000); port < 31000; port++ {
		if read.Listens(port) != r.Listens(port) {
			t.Fatalf("port %d is read as %t", port, read.Listens(port))
		}
	}
}

func TestFullReportLeavesOutTheAppsThatAreIdleLongest(t *testing.T) {
	t.Parallel()
	r := busyReport(25000)
	r.Apps[uidOf(24999)] = AppUse{Open: 1}
	read := readBack(t, r)
	if read.Use(uidOf(24999)).Open != 1 || read.Use(uidOf(9999)).LastUse.IsZero() || !read.Use(uidOf(24998)).LastUse.IsZero() {
		t.Errorf("it has %d apps, and not the right ones", len(read.unpacked))
	}
}

func TestReportHasTheAgreementsOfTwoThousandAppsThatSleepAtOnce(t *testing.T) {
	t.Parallel()
	for apps, want := range map[int]int{2000: 2000, 5000: 1000} {
		now := time.Now()
		report := Report{Pod: uuid.NewUUID(), Started: now.AddDate(-1, 0, 0), Ports: [][2]int32{{1, 65535}}, Apps: map[types.UID]AppUse{}}
		for range apps {
			report.Apps[uuid.NewUUID()] = AppUse{LastUse: now, IgnoredBytes: 1 << 30, Agreed: strings.Repeat("X", longestAgreement)}
		}
		text := report.String()
		read := ReadReport(&metav1.ObjectMeta{Annotations: map[string]string{ReportKey: text}})
		if size := len(ReportKey) + len(text); size > 256<<10 || len(read.Apps) < want {
			t.Errorf("of %d apps, it has %d agreements in %d bytes", apps, len(read.Apps), size)
		}
	}
}
