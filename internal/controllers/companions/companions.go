// Package companions puts back the switch of an autoscaler or a backup whose app is gone, and takes Torpor out of its
// managedFields. While it has an app, that app's steps set the switch.
package companions

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/loop"
)

// Run returns when ctx ends.
func Run(ctx context.Context, env *loop.Env) {
	look := func(ctx context.Context, uid types.UID) (time.Duration, error) {
		switch one, orphan := env.Switched(uid, time.Now()); {
		case one == nil || one.Unreadable != nil:
			return 0, nil //nolint:nilerr // Its app reports it, and trying again cannot help.
		case orphan && one.Mark != nil:
			return 0, env.Write.SaveSwitch(ctx, one, false)
		default:
			return 0, kube.DisownWorkload(ctx, env.Clients, &one.Workload)
		}
	}
	objects := loop.Objects{Changed: &env.Changes.Companion, List: env.SwitchedCompanions, Look: look}
	env.Follow(ctx, kube.NewQueue(5*time.Second), objects)
}
