//go:build cluster

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/internal/porttable"
	"github.com/torpor/torpor/internal/settings"
	"github.com/torpor/torpor/internal/stored"
)

// This file plays a newer Torpor, which adds a key to each stored format.

const newKey = `"addedLater":{"kept":true}`

func withNewKey(text string) string { return "{" + newKey + "," + strings.TrimPrefix(text, "{") }

func (p place) annotation(object, key string) string {
	p.t.Helper()
	return p.kubectl("get", object, "-o", "jsonpath={.metadata.annotations."+key+"}")
}

// addNewKey adds the key to an annotation, at the version that it has read.
func (p place) addNewKey(object, key string) {
	p.t.Helper()
	eventually(p.t, key+" of "+object+" gets a new key", func() bool {
		version, text, _ := strings.Cut(p.kubectl("get", object, "-o", "jsonpath={.metadata.resourceVersion} {.metadata.annotations."+key+"}"), " ")
		if text == "" {
			return false
		}
		_, err := execute(p.t.Context(), "", "kubectl", "-n", p.namespace, "annotate", "--overwrite", "--resource-version", version,
			"--field-manager", ownership.FieldManager, object, key+"="+withNewKey(text))
		return err == nil
	})
}

func TestEveryWriterOfAnAppKeepsTheKeysOfANewerTorpor(t *testing.T) {
	t.Parallel()
	p, group := selectorPlace(t), unique("group")
	s, cron := p.deploy(asleep, setting("stay-in-path", "true"), setting("group", group)), unique("backup")
	p.create(cronJob(cron, false))
	p.kubectl("annotate", "cronjob", cron, settings.GroupKey+"="+group)
	workload, service := "deployment/"+s.Name, "service/"+s.Name
	p.addNewKey(workload, stored.RecordKey)
	p.addNewKey(service, stored.RedirectKey)
	p.addNewKey("cronjob/"+cron, stored.SuspendedKey)

	// The controller repairs a suspension and a redirect.
	p.kubectl("patch", "cronjob", cron, "-p", `{"spec":{"suspend":false}}`)
	eventually(t, "the CronJob is suspended again", func() bool { return p.suspended(cron) })
	wantText(t, p.annotation("cronjob/"+cron, stored.SuspendedKey), newKey)
	p.kubectl("patch", service, "-p", `{"spec":{"selector":{"tier":"web"}}}`)
	eventually(t, "the new selector is saved", func() bool { return strings.Contains(p.annotation(service, stored.RedirectKey), "tier") })
	wantText(t, p.annotation(service, stored.RedirectKey), newKey)

	// The DLX, the controller, the autoscaler and the CLI each write the record.
	s.awaitAsleep()
	s.call()
	s.annotate("query", "vector(1)")
	s.await("is kept up by its query", func(now state) bool { return now.EvidenceCode == keepawake.Query })
	wantText(t, s.torpor("status", s.Name, "-o", "json"), `"code": "query"`)
	s.torpor("sleep", s.Name)
	wantText(t, p.annotation(workload, stored.RecordKey), newKey, `"phase":"Asleep"`)
}

func TestEveryWriterOfAnInstallKeepsTheKeysOfANewerTorpor(t *testing.T) {
	t.Parallel()
	p, lease := newNamespace(t), "lease/"+install.LeaseName
	publish := func(settle time.Duration) *install.Install {
		in, err := install.Publish(t.Context(), clients, p.namespace, p.namespace, func(spec *install.Spec) { spec.Settle.Duration = settle })
		check(t, err)
		return in
	}
	publish(time.Second)
	p.addNewKey(lease, stored.InstallKey)
	in := publish(time.Minute)
	wantText(t, p.annotation(lease, stored.InstallKey), newKey, "1m0s")
	p.kubectl("delete", lease)
	in, err := install.Ensure(t.Context(), clients, in)
	check(t, err)
	wantText(t, p.annotation(lease, stored.InstallKey), newKey, "1m0s")

	p.kubectl("create", "configmap", "torpor-ports", "--from-literal=other=kept", "--from-literal=table="+withNewKey(`{"version":1,"next":20000,"claims":{}}`))
	cached, err := cache.Open(t.Context(), clients, in)
	check(t, err)
	defer cached.Close()
	allocate := func(service string) string {
		demand := porttable.Demand{Needed: []stored.PortClaim{{Workload: "uid", Service: service}}, Listening: func(int32) bool { return false }}
		check(t, cached.SavePorts(t.Context(), cached.Ports(), new(porttable.Allocator).Allocate(cached.Ports().Table, demand, time.Now())))
		return p.kubectl("get", tableName, "-o", "jsonpath={.data.table} other={.data.other}")
	}
	wantText(t, allocate("first"), newKey, "first", "other=kept")
	p.kubectl("delete", tableName)
	eventually(t, "the loss of the table is seen", func() bool { return cached.Ports().Unsaved })
	wantText(t, allocate("second"), newKey, "first", "second")
}
