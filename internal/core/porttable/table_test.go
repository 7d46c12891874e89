package porttable

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

type owners = map[int32]stored.PortClaim

func claimOf(name string) stored.PortClaim {
	return stored.NewClaim(types.UID(uuid.NewSHA1(uuid.Nil, []byte(name)).String()), name, "web", "")
}

func nowhere(int32) bool { return false }

func needing(claims ...stored.PortClaim) Demand { return Demand{Needed: claims, Listening: nowhere} }

// readBack returns a table as it is read back.
func readBack(next int32, claims owners) Table {
	table, _ := stores(From(stored.PortTable{Next: next, Claims: claims}))
	return table
}

func wantOwners(t *testing.T, what string, got Table, want owners) {
	t.Helper()
	if !maps.Equal(got.Claims, want) {
		t.Errorf("%s:\n%s", what, cmp.Diff(want, got.Claims))
	}
}

func TestFreedPortIsNotReusedSoon(t *testing.T) {
	t.Parallel()
	a, b, c := claimOf("a"), claimOf("b"), claimOf("c")
	table := Table{PortTable: stored.PortTable{Next: LastPort}}.with(needing(a, b), nil)
	table = table.with(needing(b, c), map[int32]bool{LastPort: true})
	table, _ = stores(table)
	if got := [3]int32{table.Port(a), table.Port(b), table.Port(c)}; got != [3]int32{0, FirstPort, FirstPort + 1} {
		t.Errorf("the ports are %v", got)
	}
}

func everyPort() []stored.PortClaim {
	claims := make([]stored.PortClaim, Capacity())
	for i := range claims {
		claims[i] = claimOf(strconv.Itoa(i))
	}
	return claims
}

func TestRunningOutOfPortsKeepsThoseThatFit(t *testing.T) {
	t.Parallel()
	claims := append(everyPort(), claimOf("late"))
	if table := (Table{}).with(needing(claims...), nil); table.Port(claimOf("late")) != 0 || len(table.Claims) != len(claims)-1 {
		t.Errorf("%d of %d claims have a port", len(table.Claims), len(claims))
	}
}

// stores returns a table as it is after a write and a read, with its size.
func stores(table Table) (_ Table, size int) {
	var object corev1.ConfigMap
	table.Into(&object)
	read, _ := stored.ReadPortTable(object, corev1.ConfigMap{})
	return From(read), object.Size()
}

func TestEveryPortCanBeStoredWithNamesOfAnyLength(t *testing.T) {
	t.Parallel()
	if Capacity() < 25000 {
		t.Errorf("an install has %d ports", Capacity())
	}
	for _, length := range []int{1, 63, 253} {
		claims := make([]stored.PortClaim, Capacity())
		for i := range claims {
			name := strings.Repeat("x", length)
			claims[i] = stored.NewClaim(types.UID(uuid.NewString()), name[:min(length, 63)], name[:min(length, 63)], name)
		}
		table := Table{}.with(needing(claims...), nil)
		read, size := stores(table)
		if size > 1<<20 || !read.SameClaims(table) || slices.ContainsFunc(claims, func(c stored.PortClaim) bool { return read.Port(c) == 0 }) {
			t.Errorf("with names of %d characters, it takes %d bytes, and %d of %d ports are read back", length, size, len(read.Claims), len(claims))
		}
	}
}

func TestSparePortsGoOnlyWhereTheyCanBeReached(t *testing.T) {
	t.Parallel()
	walled, free, first := claimOf("walled"), claimOf("free"), Ranges()[1].First
	demand := needing(append(everyPort()[:10000], walled, free)...)
	demand.MainOnly, demand.Uses, demand.Start = map[types.UID]bool{walled.Workload: true}, Uses{}, FirstPort
	demand.Uses.Add(first, stored.NewClaim("", "for the DLX's metrics", "", ""))
	table := new(Allocator).Allocate(Table{}, demand, time.Now())
	if _, taken := table.Claims[first]; taken || table.Port(walled) != 0 || table.Port(free) != first+1 {
		t.Errorf("the ports are %d and %d, and %d has %v", table.Port(walled), table.Port(free), first, table.Claims[first])
	}
}

func TestPortGetsANewOwnerOnlyOnceNothingCanReachTheOld(t *testing.T) {
	t.Parallel()
	claims, late, now := everyPort(), claimOf("late"), time.Now()
	table := Table{}.with(needing(claims...), nil)
	var allocator Allocator
	demand := Demand{Needed: append(slices.Clone(claims[1:]), late), Uses: Uses{FirstPort: {claims[0]}}, Settle: 10 * time.Second}
	for _, step := range []struct {
		what       string
		after      time.Duration
		led, bound bool
		want       stored.PortClaim
	}{
		{"its app is gone, and a slice is left", 0, true, true, claims[0]},
		{"the slice is left for long", time.Hour, true, true, claims[0]},
		{"the slice is gone", 0, false, true, claims[0]},
		{"routing may still lag", portGrace, false, true, claims[0]},
		{"routing has followed", time.Minute, false, false, stored.PortClaim{}},
		{"a DLX has not closed it", time.Hour, false, true, stored.PortClaim{}},
		{"every DLX has", 0, false, false, late},
	} {
		if now, demand.Listening = now.Add(step.after), func(int32) bool { return step.bound }; !step.led {
			demand.Uses = nil
		}
		if table = allocator.Allocate(table, demand, now); table.Claims[FirstPort] != step.want || (table.Port(late) != 0) != (step.want == late) {
			t.Fatalf("%s: the port belongs to %v, want %v; the late claim has %d", step.what, table.Claims[FirstPort], step.want, table.Port(late))
		}
	}
}

func TestStoredTableCannotTakeAPortFromAnOwnerThatLeadsToIt(t *testing.T) {
	t.Parallel()
	asleep, awake, thief := claimOf("asleep"), claimOf("awake"), claimOf("thief")
	last := readBack(20002, owners{20000: asleep, 20001: awake})
	uses := func() Uses { return Uses{20000: {thief, asleep}, 20001: {thief}} }
	for what, c := range map[string]struct {
		table Table
		want  owners
	}{
		"a loss":       {Table{}, last.Claims},
		"an empty one": {readBack(20002, nil), owners{20000: asleep}},
		"no owner":     {readBack(20002, owners{20000: stored.Unowned()}), owners{20000: asleep}},
		"other owners": {readBack(20002, owners{20000: awake, 20001: thief}), owners{20001: thief}},
	} {
		wantOwners(t, "after "+what, c.table.After(last, uses), c.want)
	}
}

func TestLostTableIsRebuiltFromWhatLeadsToEachPort(t *testing.T) {
	t.Parallel()
	honest, victim, thief := claimOf("honest"), claimOf("victim"), claimOf("thief")
	uses := Uses{}
	uses.Add(20000, honest)
	uses.Add(20000, honest) // A dual-stack Service has two slices.
	uses.Add(20001, thief)
	uses.Add(20001, victim)
	uses.Add(20002, stored.NewClaim("", "of a deleted workload", "", ""))
	uses.Add(20003, honest)
	uses.Add(8090, victim)
	table := new(Allocator).Allocate(Table{}, Demand{
		Needed: []stored.PortClaim{thief, honest, victim}, Uses: uses, Listening: func(port int32) bool { return port == 20004 }, Start: FirstPort,
	}, time.Now())
	if table.Lost() {
		t.Error("the table is still lost")
	}
	wantOwners(t, "the new table", table, owners{
		20000: honest, 20001: stored.Unowned(), 20002: stored.Unowned(), 20003: stored.Unowned(), 20004: stored.Unowned(), 20005: thief, 20006: victim,
	})
}

func TestFullTableIsRebuiltAsItWas(t *testing.T) {
	t.Parallel()
	claims, uses := everyPort(), Uses{}
	before := Table{PortTable: stored.PortTable{Next: 25000}}.with(needing(claims...), nil)
	for port, claim := range before.Claims {
		uses.Add(port, claim)
	}
	after := new(Allocator).Allocate(Table{}, Demand{Needed: claims, Uses: uses, Listening: nowhere, Start: FirstPort}, time.Now())
	if !after.SameClaims(before) {
		t.Errorf("of %d ports, some have moved", len(after.Claims))
	}
}

func TestEachRedirectLeadsToThePortsThatItWasGiven(t *testing.T) {
	t.Parallel()
	want := Uses{20000: {stored.NewClaim("uid", "shop", "web", "")}, 20001: {stored.NewClaim("uid", "shop", "admin", "")}}
	shop := routing.Route{Service: &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "shop"}, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
		Ports: []corev1.ServicePort{{Name: "web", Protocol: "TCP"}, {Name: "admin", Protocol: "TCP"}, {Name: "dns", Protocol: "UDP"}},
	}}}
	firstWrite := func(way routing.Name) routing.Write {
		return shop.Writes(routing.Goal{Position: routing.ProxyOnly, Routing: way, Workload: "uid", Ports: map[string]int32{"web": 20000, "admin": 20001}})[0]
	}
	bySlice, bySelector := Uses{}, Uses{}
	bySlice.AddSlice(firstWrite(routing.Slice).Slice.After, "uid")
	bySelector.AddService(firstWrite(routing.Selector).Service.After, "uid")
	if diff := cmp.Diff(want, bySlice) + cmp.Diff(want, bySelector); diff != "" {
		t.Error(diff)
	}
}

// Apps come, go, sleep and wake in a few ports, while the table is lost, processes restart and one owner forges uses.
func TestNoScheduleLeadsACallerToAnotherApp(t *testing.T) {
	t.Parallel()
	apps, thief := []stored.PortClaim{claimOf("a"), claimOf("b"), claimOf("c")}, claimOf("thief")
	rapid.Check(t, func(t *rapid.T) {
		var (
			saved, acted Table
			allocator    Allocator
			forged       int32
			now          = time.Now()
			enrolled     = map[stored.PortClaim]bool{thief: true}
			redirected   = map[stored.PortClaim]int32{}
		)
		uses := func() Uses {
			all := Uses{}
			all.Add(forged, thief)
			for claim, port := range redirected {
				all.Add(port, claim)
			}
			return all
		}
		store := func(table Table) { saved, acted = table, table.After(acted, uses) }
		anApp := func(t *rapid.T) stored.PortClaim { return rapid.SampledFrom(apps).Draw(t, "app") }
		t.Repeat(map[string]func(*rapid.T){
			"enrol or delete": func(t *rapid.T) { a := anApp(t); enrolled[a] = !enrolled[a] },
			"hand back":       func(t *rapid.T) { delete(redirected, anApp(t)) },
			"redirect": func(t *rapid.T) {
				if a := anApp(t); enrolled[a] && acted.Port(a) != 0 {
					redirected[a] = acted.Port(a)
				}
			},
			"forge":   func(t *rapid.T) { forged = rapid.Int32Range(FirstPort, FirstPort+4).Draw(t, "port") },
			"lose":    func(*rapid.T) { store(Table{}) },
			"restart": func(*rapid.T) { acted, allocator = saved, Allocator{} },
			"allocate": func(*rapid.T) {
				now = now.Add(time.Hour)
				needed := slices.DeleteFunc(append([]stored.PortClaim{thief}, apps...), func(a stored.PortClaim) bool { return !enrolled[a] })
				// The search starts over each time, as it does in a table that is nearly full.
				if !acted.Lost() {
					acted.Next = FirstPort
				}
				table := allocator.Allocate(acted, Demand{Needed: needed, Uses: uses(), Listening: nowhere, Start: FirstPort}, now)
				store(table)
			},
			"": func(t *rapid.T) {
				for a, port := range redirected {
					if owner, given := acted.Claims[port]; given && owner != a && owner != stored.Unowned() {
						t.Fatalf("the callers of %s reach %s on port %d", a.Workload, owner.Workload, port)
					}
				}
			},
		})
	})
}
