package kube_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/process/stall"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	// The default handlers pace errors by the real clock, and would sleep for decades on the fake one.
	utilruntime.ErrorHandlers = nil
	m.Run()
}

// A rig is a mirror of a server that starts with the objects a@1 and b@2, on a fake clock.
type rig struct {
	*server
	t       *testing.T
	mirror  *kube.Mirror[*corev1.ConfigMap]
	running sync.WaitGroup
	changes chan string
}

func label(object *corev1.ConfigMap) string {
	if object == nil {
		return "none"
	}
	return object.Name + "@" + object.ResourceVersion
}

func withEachServer(t *testing.T, test func(*rig)) {
	for name, streams := range map[string]bool{"lists": false, "streams": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &rig{t: t, server: &server{streams: streams, objects: map[string]*corev1.ConfigMap{}}, changes: make(chan string, 100)}
				r.write("a")
				r.write("b")
				r.mirror = kube.NewMirror(r.server, kube.Source[*corev1.ConfigMap, *corev1.ConfigMap]{
					What: "the maps", Keep: (*corev1.ConfigMap).DeepCopy,
					OnChange: func(before, after *corev1.ConfigMap) { r.changes <- label(before) + ">" + label(after) },
				})
				t.Cleanup(r.running.Wait)
				test(r)
				if r.stale > 0 {
					t.Error("the mirror has asked for a copy of any age")
				}
			})
		})
	}
}

func (r *rig) start() {
	r.t.Helper()
	if err := r.mirror.Start(r.t.Context(), &r.running); err != nil {
		r.t.Fatal(err)
	}
	r.want("a@1 b@2", "none>a@1 none>b@2")
}

// want checks what the mirror has once it is at rest, and what it has told of since the last check, in any order.
func (r *rig) want(objects, changes string) {
	r.t.Helper()
	synctest.Wait()
	var has, told []string
	for _, object := range r.mirror.All() {
		has = append(has, label(object))
	}
	for len(r.changes) > 0 {
		told = append(told, <-r.changes)
	}
	slices.Sort(has)
	slices.Sort(told)
	if strings.Join(has, " ") != objects || strings.Join(told, " ") != changes {
		r.t.Errorf("the mirror has %v, want [%s], and has told of %v, want [%s]", has, objects, told, changes)
	}
}

func (r *rig) wantLive(want bool) {
	r.t.Helper()
	if synctest.Wait(); r.mirror.Live() != want {
		r.t.Errorf("Live is %t", !want)
	}
}

// catchUp is the longest that a mirror may take to try again.
const catchUp = 2 * time.Second

func throttled() error { return apierrors.NewTooManyRequests("slow down", 1) }

func TestExpiredWatchLosesNoChange(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		r.write("a")
		r.delete("b")
		r.write("c")
		r.expire()
		time.Sleep(catchUp)
		r.want("a@3 c@5", "a@1>a@3 b@2>none none>c@5")
		r.wantLive(true)

		r.write("c")
		r.deliver(1)
		r.want("a@3 c@6", "c@5>c@6")
	})
}

func TestThrottledMirrorKeepsItsObjectsSaysThatItIsBehindAndCatchesUp(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		r.refuse(throttled())
		r.write("a")
		r.expire()
		time.Sleep(time.Minute)
		r.want("a@1 b@2", "")
		r.wantLive(false)
		if r.requests > 150 {
			r.t.Errorf("it has sent %d requests in a minute", r.requests)
		}

		r.refuse(nil)
		time.Sleep(catchUp)
		r.want("a@3 b@2", "a@1>a@3")
		r.wantLive(true)
	})
}

func TestStartWaitsOutThrottling(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.refuse(throttled())
		time.AfterFunc(time.Minute, func() { r.refuse(nil) })
		r.start()
	})
}

func TestStartFailsAtOnceForWhatWaitingDoesNotCure(t *testing.T) {
	withEachServer(t, func(r *rig) {
		forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no Role"))
		r.refuse(forbidden)
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Millisecond)
		defer cancel()
		if err := r.mirror.Start(ctx, &r.running); !errors.Is(err, forbidden) || !strings.Contains(err.Error(), "watch the maps") {
			r.t.Error("Start has returned ", err)
		}
	})
}

func TestOwnWriteShowsAtOnceAndTheWatchNeverUndoesIt(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		r.write("a")
		r.mirror.Put(r.write("a"))
		r.want("a@4 b@2", "a@1>a@4")
		r.deliver(2)
		r.want("a@4 b@2", "")
	})
}

func TestLateAnswerToAnOwnWriteBringsBackNothingOld(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		overwritten, deleted := r.write("a"), r.write("b")
		r.write("a")
		r.delete("b")
		r.deliver(4)
		r.want("a@5", "a@1>a@3 a@3>a@5 b@2>b@4 b@4>none")
		r.mirror.Put(overwritten)
		r.mirror.Put(deleted)
		r.want("a@5", "")
	})
}

func TestOwnDeletionShowsAtOnceAndTheWatchNeverUndoesIt(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		made := r.write("c")
		r.mirror.Put(made)
		r.delete("c")
		r.mirror.Drop(made)
		r.want("a@1 b@2", "c@3>none none>c@3")
		r.deliver(1)
		r.want("a@1 b@2", "")

		r.mirror.Put(r.write("c"))
		r.deliver(2)
		r.want("a@1 b@2 c@5", "none>c@5")
	})
}

func TestObjectThatAFinalizerKeepsComesBackAfterAnOwnDeletion(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		r.mirror.Drop(r.mirror.Get("", "a"))
		r.write("a")
		r.deliver(1)
		r.want("a@3 b@2", "a@1>none none>a@3")
	})
}

func TestListFromBeforeAnOwnWriteDoesNotUndoIt(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		// The server's next list is at version 2, as one would be that it made just before these writes.
		r.beforeList = func() {
			for _, name := range []string{"a", "c"} {
				written := r.objects["a"].DeepCopy()
				written.Name, written.ResourceVersion = name, "9"
				if name == "c" {
					written.UID = "new"
				}
				r.mirror.Put(written)
			}
			r.mirror.Drop(r.mirror.Get("", "b"))
		}
		r.expire()
		time.Sleep(catchUp)
		r.want("a@9 c@9", "a@1>a@9 b@2>none none>c@9")
	})
}

func TestMirrorFollowsAServerWhoseVersionsHaveGoneDown(t *testing.T) {
	withEachServer(t, restoreAfter(errors.New("the server is away")))
	withEachServer(t, restoreAfter(nil))
}

func restoreAfter(outage error) func(*rig) {
	return func(r *rig) {
		r.start()
		time.Sleep(catchUp)
		backup := maps.Clone(r.objects)
		r.write("a")
		r.delete("b")
		r.write("c")
		r.deliver(3)
		r.want("a@3 c@5", "a@1>a@3 b@2>none none>c@5")

		r.refuse(outage)
		r.mu.Lock()
		r.objects, r.version = backup, 2
		r.stream.Stop()
		r.mu.Unlock()
		time.Sleep(catchUp)
		r.refuse(nil)
		time.Sleep(catchUp)
		r.want("a@1 b@2", "a@3>a@1 c@5>none none>b@2")
		r.mirror.Put(r.write("a"))
		r.want("a@3 b@2", "a@1>a@3")
	}
}

func TestMirrorThatHangsOnAnObjectHasStalled(t *testing.T) {
	withEachServer(t, func(r *rig) {
		r.start()
		r.changes = make(chan string)
		r.write("a")
		r.deliver(1)
		time.Sleep(stall.Limit + time.Second)
		if err := r.mirror.Stalled(); err == nil || !strings.Contains(err.Error(), "the maps") {
			r.t.Error("the stall is ", err)
		}
		<-r.changes
		if synctest.Wait(); r.mirror.Stalled() != nil {
			r.t.Error("the stall outlasts its cause")
		}
	})
}
