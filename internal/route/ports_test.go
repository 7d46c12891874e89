package route

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/torpor/torpor/internal/app"
)

type owners = map[int32]Claim

func claimOf(name string) Claim { return Claim{Workload: types.UID(name), Service: name, Port: "web"} }

func nowhere(int32) bool { return false }

// stored returns a table as it is read back.
func stored(next int32, claims owners) Table {
	table, _ := ReadTable(app.Encode(Table{Version: tableVersion, Next: next, Claims: claims}))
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
	table, _ := Table{Next: LastPort}.With([]Claim{a, b}, nil, nowhere)
	table, _ = table.With([]Claim{b, c}, map[int32]bool{LastPort: true}, nowhere)
	table, err := ReadTable(app.Encode(table))
	if got := [3]int32{table.Port(a), table.Port(b), table.Port(c)}; err != nil || got != [3]int32{0, FirstPort, FirstPort + 1} {
		t.Errorf("the ports are %v, %v", got, err)
	}
}

func everyPort() []Claim {
	claims := make([]Claim, LastPort-FirstPort+1)
	for i := range claims {
		claims[i] = claimOf(strconv.Itoa(i))
	}
	return claims
}

func TestRunningOutOfPortsKeepsThoseThatFit(t *testing.T) {
	t.Parallel()
	claims := append(everyPort(), claimOf("late"))
	if table, err := (Table{}).With(claims, nil, nowhere); err == nil || len(table.Claims) != len(claims)-1 {
		t.Errorf("%d of %d claims have a port, and the error is %v", len(table.Claims), len(claims), err)
	}
}

func TestPortGetsANewOwnerOnlyOnceNothingCanReachTheOld(t *testing.T) {
	t.Parallel()
	claims, late, now := everyPort(), claimOf("late"), time.Now()
	table, _ := Table{}.With(claims, nil, nowhere)
	var allocator Allocator
	demand := Demand{Needed: append(slices.Clone(claims[1:]), late), Leads: Leads{FirstPort: {claims[0]}}, Settle: 10 * time.Second}
	for _, step := range []struct {
		what       string
		after      time.Duration
		led, bound bool
		want       Claim
	}{
		{"its app is gone, and a slice is left", 0, true, true, claims[0]},
		{"the slice is left for long", time.Hour, true, true, claims[0]},
		{"the slice is gone", 0, false, true, claims[0]},
		{"routing may still lag", portGrace, false, true, claims[0]},
		{"routing has followed", time.Minute, false, false, Claim{}},
		{"a DLX has not closed it", time.Hour, false, true, Claim{}},
		{"every DLX has", 0, false, false, late},
	} {
		if now, demand.Listening = now.Add(step.after), func(int32) bool { return step.bound }; !step.led {
			demand.Leads = nil
		}
		var err error
		if table, err = allocator.Allocate(table, demand, now); table.Claims[FirstPort] != step.want || (err == nil) != (step.want == late) {
			t.Fatalf("%s: the port belongs to %v, want %v; the error is %v", step.what, table.Claims[FirstPort], step.want, err)
		}
	}
}

func TestStoredTableCannotTakeAPortFromAnOwnerThatLeadsToIt(t *testing.T) {
	t.Parallel()
	asleep, awake, thief := claimOf("asleep"), claimOf("awake"), claimOf("thief")
	last := stored(20002, owners{20000: asleep, 20001: awake})
	leads := func() Leads { return Leads{20000: {thief, asleep}, 20001: {thief}} }
	for text, want := range map[string]owners{
		"":                      last.Claims,
		`{"version":1,"next":2`: last.Claims,
		`{"version":1}`:         last.Claims,

		app.Encode(stored(20002, nil)):                                {20000: asleep},
		app.Encode(stored(20002, owners{20000: Unowned()})):           {20000: asleep},
		app.Encode(stored(20002, owners{20000: awake, 20001: thief})): {20001: thief},
	} {
		table, _ := ReadTable(text)
		wantOwners(t, "after "+text, table.After(last, leads), want)
	}
}

func TestLostTableIsRebuiltFromWhatLeadsToEachPort(t *testing.T) {
	t.Parallel()
	honest, victim, thief := claimOf("honest"), claimOf("victim"), claimOf("thief")
	leads := Leads{}
	leads.Add(20000, honest)
	leads.Add(20000, honest) // A dual-stack Service has two slices.
	leads.Add(20001, thief)
	leads.Add(20001, victim)
	leads.Add(20002, Claim{Service: "of a deleted workload"})
	leads.Add(20003, honest)
	leads.Add(8090, victim)
	table, err := new(Allocator).Allocate(Table{}, Demand{
		Needed: []Claim{thief, honest, victim}, Leads: leads, Listening: func(port int32) bool { return port == 20004 }, Start: FirstPort,
	}, time.Now())
	if err != nil || table.Lost() {
		t.Errorf("the table is still lost: %v", err)
	}
	wantOwners(t, "the new table", table, owners{
		20000: honest, 20001: Unowned(), 20002: Unowned(), 20003: Unowned(), 20004: Unowned(), 20005: thief, 20006: victim,
	})
}

func TestFullTableIsRebuiltAsItWas(t *testing.T) {
	t.Parallel()
	claims, leads := everyPort(), Leads{}
	before, _ := Table{Next: 25000}.With(claims, nil, nowhere)
	for port, claim := range before.Claims {
		leads.Add(port, claim)
	}
	after, err := new(Allocator).Allocate(Table{}, Demand{Needed: claims, Leads: leads, Listening: nowhere, Start: FirstPort}, time.Now())
	if err != nil || !after.SameClaims(before) {
		t.Errorf("of %d ports, some have moved: %v", len(after.Claims), err)
	}
}

func TestEachRedirectLeadsToThePortsThatItWasGiven(t *testing.T) {
	t.Parallel()
	want := Leads{20000: {{"uid", "shop", "web"}}, 20001: {{"uid", "shop", "admin"}}}
	bySlice, bySelector := Leads{}, Leads{}
	bySlice.AddSlice(slice(shop(), corev1.IPv4Protocol, goal(app.Slice, Diverted)), "uid")
	bySelector.AddService(redirectService(shop(), goal(app.Selector, Diverted)), "uid")
	if diff := cmp.Diff(want, bySlice) + cmp.Diff(want, bySelector); diff != "" {
		t.Error(diff)
	}
}

// Apps come, go, sleep and wake in a few ports, while the table is lost, processes restart and one owner forges leads.
func TestNoScheduleLeadsACallerToAnotherApp(t *testing.T) {
	t.Parallel()
	apps, thief := []Claim{claimOf("a"), claimOf("b"), claimOf("c")}, claimOf("thief")
	rapid.Check(t, func(t *rapid.T) {
		var (
			saved, acted Table
			allocator    Allocator
			forged       int32
			now          = time.Now()
			enrolled     = map[Claim]bool{thief: true}
			redirected   = map[Claim]int32{}
		)
		leads := func() Leads {
			all := Leads{}
			all.Add(forged, thief)
			for claim, port := range redirected {
				all.Add(port, claim)
			}
			return all
		}
		store := func(table Table) { saved, acted = table, table.After(acted, leads) }
		anApp := func(t *rapid.T) Claim { return rapid.SampledFrom(apps).Draw(t, "app") }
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
				needed := slices.DeleteFunc(append([]Claim{thief}, apps...), func(a Claim) bool { return !enrolled[a] })
				// The search starts over each time, as it does in a table that is nearly full.
				if !acted.Lost() {
					acted.Next = FirstPort
				}
				table, _ := allocator.Allocate(acted, Demand{Needed: needed, Leads: leads(), Listening: nowhere, Start: FirstPort}, now)
				store(table)
			},
			"": func(t *rapid.T) {
				for a, port := range redirected {
					if owner, given := acted.Claims[port]; given && owner != a && owner != Unowned() {
						t.Fatalf("the callers of %s reach %s on port %d", a.Service, owner.Service, port)
					}
				}
			},
		})
	})
}
