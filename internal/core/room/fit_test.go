package room

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func TestOnlyANodeThatThePodCouldRunOnIsFreed(t *testing.T) {
	t.Parallel()
	const (
		onB     = "{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [b]}]}]}"
		claim   = "volumes: [{name: weights, persistentVolumeClaim: {claimName: weights}}]"
		rule    = "affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: %s}}%s}]}}"
		port    = "initContainers: [{name: proxy, restartPolicy: Always, ports: [{hostPort: 80}]}]"
		either  = "old for new"
		onlyB   = "recent for new"
		neither = ""
	)
	node := func(r *rig, spec string) {
		n := ReadNode(read(r, "spec: "+spec, &corev1.Node{}))
		r.cluster.Nodes[0].Taints = n.Taints
	}
	volume := func(r *rig, text string) {
		r.volumes = append(r.volumes, ReadVolume(read(r, text, &corev1.PersistentVolume{})))
	}
	claimed := func(r *rig, w *workload, text string) {
		r.claims["weights"] = ReadClaim(read(r, text, &corev1.PersistentVolumeClaim{}))
		w.with(claim)
	}
	lazy := func(r *rig, w *workload, class storagev1.StorageClass) {
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
		r.classes["lazy"] = ReadClass(&class)
		claimed(r, w, "spec: {storageClassName: lazy}")
	}
	var scenes []scene
	for name, c := range map[string]struct {
		change func(*rig, *workload)
		want   string
	}{
		"a selector":   {func(_ *rig, w *workload) { w.with("nodeSelector: {kubernetes.io/hostname: b}") }, onlyB},
		"no such node": {func(_ *rig, w *workload) { w.with("nodeSelector: {pool: h100}") }, neither},
		"node affinity": {func(_ *rig, w *workload) {
			w.with("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " + onB + "}}")
		}, onlyB},
		"a taint":      {func(r *rig, _ *workload) { node(r, "{taints: [{key: gpu, effect: NoSchedule}]}") }, onlyB},
		"a soft taint": {func(r *rig, _ *workload) { node(r, "{taints: [{key: gpu, effect: PreferNoSchedule}]}") }, either},
		"a toleration": {func(r *rig, w *workload) {
			node(r, "{taints: [{key: gpu, effect: NoSchedule}]}")
			w.with("tolerations: [{key: gpu, operator: Exists}]")
		}, either},
		"a cordon": {func(r *rig, _ *workload) { node(r, "{unschedulable: true}") }, onlyB},

		"a local volume": {func(r *rig, w *workload) {
			volume(r, "{metadata: {name: disk}, spec: {nodeAffinity: {required: "+onB+"}}}")
			claimed(r, w, "spec: {volumeName: disk}")
		}, onlyB},
		"a zone's volume": {func(r *rig, w *workload) {
			volume(r, "metadata: {name: disk, labels: {topology.kubernetes.io/zone: zone-b__zone-c}}")
			claimed(r, w, "spec: {volumeName: disk}")
		}, onlyB},
		"a volume for any node": {func(r *rig, w *workload) {
			volume(r, "metadata: {name: disk}")
			claimed(r, w, "spec: {volumeName: disk}")
		}, either},
		"a missing claim":  {func(_ *rig, w *workload) { w.with(claim) }, neither},
		"a volume to come": {func(r *rig, w *workload) { lazy(r, w, storagev1.StorageClass{}) }, either},
		"in one zone": {func(r *rig, w *workload) {
			zone := corev1.TopologySelectorLabelRequirement{Key: corev1.LabelTopologyZone, Values: []string{"zone-b"}}
			lazy(r, w, storagev1.StorageClass{AllowedTopologies: []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{zone}}}})
		}, onlyB},
		"a spare local volume": {func(r *rig, w *workload) {
			volume(r, "spec: {storageClassName: lazy, nodeAffinity: {required: "+onB+"}}")
			lazy(r, w, storagev1.StorageClass{Provisioner: noProvisioner})
		}, onlyB},

		"near a pod": {func(r *rig, w *workload) {
			r.add("cache", "b", 0)
			w.with(fmt.Sprintf(rule, "podAffinity", "cache", ""))
		}, onlyB},
		"near the one to go": {func(_ *rig, w *workload) { w.with(fmt.Sprintf(rule, "podAffinity", "old", "")) }, neither},
		"near its own kind":  {func(_ *rig, w *workload) { w.with(fmt.Sprintf(rule, "podAffinity", "new", "")) }, either},
		"apart from a pod": {func(r *rig, w *workload) {
			r.add("noisy", "a", 0)
			w.with(fmt.Sprintf(rule, "podAntiAffinity", "noisy", ""))
		}, onlyB},
		"apart from who goes": {func(_ *rig, w *workload) { w.with(fmt.Sprintf(rule, "podAntiAffinity", "old", "")) }, either},
		"kept away":           {func(r *rig, _ *workload) { r.add("shy", "a", 0).with(fmt.Sprintf(rule, "podAntiAffinity", "new", "")) }, onlyB},
		"not from elsewhere": {func(r *rig, _ *workload) {
			r.add("other/shy", "a", 0).with(fmt.Sprintf(rule, "podAntiAffinity", "new", ""))
		}, either},
		"unless that is meant": {func(r *rig, _ *workload) {
			r.add("other/shy", "a", 0).with(fmt.Sprintf(rule, "podAntiAffinity", "new", ", namespaceSelector: {}"))
		}, onlyB},
		"a spread": {func(r *rig, w *workload) {
			r.add("twin", "a", 0).pod.Labels["app"] = "new"
			w.with("topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}]")
		}, onlyB},
		"a host port":            {func(r *rig, w *workload) { r.add("ingress", "a", 0).with(port); w.with(port) }, onlyB},
		"a missing device claim": {func(_ *rig, w *workload) { w.with("resourceClaims: [{name: gpu}]") }, neither},
	} {
		scenes = append(scenes, scene{name, []int64{1, 1}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute)
			r.add("recent", "b", 1).warm(5 * minute)
			c.change(r, r.add("new", "", 1))
		}, c.want})
	}
	play(t, scenes)
}
