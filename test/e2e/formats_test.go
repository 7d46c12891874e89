//go:build cluster

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/write"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/internal/process/logs"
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
		in, err := leases.Publish(t.Context(), clients, p.namespace, p.namespace, func(spec *install.Spec) { spec.Settle.Duration = settle })
		check(t, err)
		return in
	}
	publish(time.Second)
	p.addNewKey(lease, stored.InstallKey)
	in := publish(time.Minute)
	wantText(t, p.annotation(lease, stored.InstallKey), newKey, "1m0s")
	p.kubectl("delete", lease)
	_, err := leases.Ensure(t.Context(), clients, in)
	check(t, err)
	wantText(t, p.annotation(lease, stored.InstallKey), newKey, "1m0s")
}

func TestPortTableOfVersion1IsMigratedWhole(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	in, err := leases.Ensure(t.Context(), clients, install.New(p.namespace, install.DefaultSpec(p.namespace)))
	check(t, err)
	const uid = "be9cea19-1111-4222-8333-444455556666"
	first := `{"version":1,"next":20001,"claims":{"20000":{"workload":"` + uid + `","service":"old"}}}`
	p.kubectl("create", "configmap", "torpor-ports", "--from-literal=other=kept", "--from-literal=table="+first)
	more, err := os.ReadFile(root + "test/formats/testdata/ports-more-1.json")
	check(t, err)
	p.kubectl("create", "configmap", stored.MorePortsName)
	p.kubectl("patch", "configmap", stored.MorePortsName, "-p", `{"binaryData":{"table":`+string(more)+`}}`)

	env, err := loop.Open(t.Context(), clients, in, new(write.Refusals), logs.Discard{})
	check(t, err)
	defer env.Close()
	added := stored.NewClaim(uid, "new", "", "")
	demand := porttable.Demand{Needed: []stored.PortClaim{added}, Listening: func(int32) bool { return false }}
	check(t, env.Write.SavePorts(t.Context(), env.Ports(), env.Ports().Adding(demand)))
	p.home = p.namespace
	table := p.awaitTable()
	got := [3]int32{table.Port(stored.NewClaim(uid, "old", "", "")), table.Port(stored.NewClaim(uid, "shop", "web", "")), table.Port(added)}
	if got != [3]int32{20000, 15100, 20001} {
		t.Errorf("the ports are %v", got)
	}
	left := p.kubectl("get", "configmap", "torpor-ports", stored.MorePortsName, "-o", "jsonpath={.items[*].data}{.items[1].binaryData}")
	if left != `{"other":"kept"}` {
		t.Errorf("beside the table, the ConfigMaps have %s", left)
	}
}
