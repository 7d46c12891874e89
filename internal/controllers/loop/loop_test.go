package loop

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestPatrolComesToEveryAppAndTakesFewAtATime(t *testing.T) {
	t.Parallel()
	const apps = 10000
	var p patrol
	lists, seen := 0, map[types.UID]bool{}
	all := func() (uids []types.UID) {
		for i := range apps {
			uids = append(uids, types.UID(fmt.Sprint(i)))
		}
		lists++
		return uids
	}
	for range apps / patrolKeys {
		for _, uid := range p.next(all) {
			seen[uid] = true
		}
	}
	if len(seen) != apps || lists != 1 {
		t.Errorf("it has come to %d apps, and listed all %d times", len(seen), lists)
	}
}
