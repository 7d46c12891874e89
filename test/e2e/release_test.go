//go:build cluster

package e2e

import (
	"testing"

	"github.com/torpor/torpor/internal/core/stored"
)

func wantReleased(apps ...*subject) {
	for _, s := range apps {
		if w := s.current(); w.Size != 1 || w.Annotations[stored.RecordKey] != "" {
			s.t.Errorf("%s is not released: size %d, record %s", s.Name, w.Size, w.Annotations[stored.RecordKey])
		}
	}
	for _, s := range apps {
		s.wantRestored()
		s.awaitDirect()
	}
}

func TestUninstallRestoresEveryAppOrFailsLoudly(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.defineBackups()
	p.applyCRD(cnpgAPI, "Cluster", cloudNativePG().subresources)
	p = p.install("dlx.replicas=1", "kinds[0].name=clusters.postgresql.cnpg.io")
	newer := p.deploy(asleep, notEnrolled, setting("record", `{"version":99}`))
	out, err := execute(t.Context(), "", "helm", "uninstall", "torpor", "-n", p.home, "--timeout", patience.String())
	if err == nil {
		t.Fatal("the uninstall succeeded: ", out)
	}
	wantText(t, p.kubectl("logs", "job/torpor-release"), newer.Name, "upgrade Torpor")
	if len(addresses(p.dlxPods())) != 1 || newer.current().Annotations[stored.RecordKey] != `{"version":99}` {
		t.Error("the failed uninstall has removed the DLX, or changed the record")
	}
	p.kubectl("delete", "deployment", newer.Name)

	// The install still works, and Helm can upgrade it.
	p.run("", "helm", "rollback", "torpor", "1")
	check(t, helmInstall(t.Context(), p.home, "clusterWide=false", "dlx.replicas=1", "kinds[0].name=clusters.postgresql.cnpg.io"))
	// Only one of these fits.
	gpu := p.addGPUs(1).take(1)
	models := []*subject{p.deploy(asleep, gpu), p.deploy(asleep, gpu), p.deploy(asleep, gpu)}
	apps := []*subject{p.deploy(asleep, fakeReady), p.deploy(asleep, fakeReady, setting("routing", "slice"))}
	db := p.operate(cloudNativePG(), fakeReady, neverIdle, func(m *manifest) { m.Annotations["cnpg.io/hibernation"] = "on" })
	suspend, k := db.scheduleBackups("nightly", "suspend: false"), apps[0].scaledObject(1)
	eventually(t, "the backups and KEDA are paused", func() bool { return suspend() == "true" && k.note(pausedKey) != "" })
	p.run("", "helm", "uninstall", "torpor", "--timeout", patience.String())
	if db.current().Size != 1 || suspend() != "false" || k.note(pausedKey)+k.note(stored.SwitchedKey) != "" {
		t.Errorf("the database has the size %d, its backups' suspend is %s, and KEDA has %s", db.current().Size, suspend(), k.note(stored.SwitchedKey))
	}
	for _, s := range models {
		if now := s.state(); now.workload.Size != 1 || now.Install == p.home {
			t.Errorf("%s is not restored: %v", s.Name, now.Record)
		}
	}
	for _, s := range apps {
		// The cluster-wide install takes over what is still labelled.
		if now := s.state(); now.workload.Size != 1 || now.serving() != 1 || now.Install == p.home {
			t.Errorf("%s is not up after the uninstall: size %d, record %v", s.Name, now.workload.Size, now.Record)
		}
		s.wantRestored()
	}
}

func TestReleaseWorksWithTorporsPodsGone(t *testing.T) {
	t.Parallel()
	p := newNamespace(t).install("dlx.replicas=1", "clusterObjects=false")
	apps := []*subject{p.deploy(asleep), p.deploy(asleep, setting("routing", "slice"))}
	p.scalePart("autoscaler", 0)
	p.scalePart("dlx", 0)
	wantText(t, p.torpor("release", "--all"), "Every app is restored")
	wantReleased(apps...)
}
