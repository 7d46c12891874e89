package model

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestDataThatEndsWithAPodIsFoundAndScratchSpaceIsNot(t *testing.T) {
	t.Parallel()
	// Each volume is given as NAME:PATH:SOURCE. Without a source it is a StatefulSet's claim.
	for _, c := range []struct {
		container string
		volumes   []string
		want      string
	}{
		{"image: postgres:18", nil, "is a store"},
		{"image: mirror.test:5000/bitnami/postgresql@sha256:ab", []string{"empty-dir:/tmp:emptyDir", "data:/bitnami/postgresql:emptyDir"}, "/bitnami/postgresql"},
		{"image: bitnami/postgresql", []string{"empty-dir:/tmp:emptyDir", "dshm:/dev/shm:emptyDir", "data:/bitnami/postgresql:"}, ""},
		{"image: postgres", []string{"files:/var/lib/postgresql:emptyDir", "backups:/backups:persistentVolumeClaim"}, "/var/lib/postgresql"},
		{"image: postgres", []string{"init:/docker-entrypoint-initdb.d:configMap"}, "is a store"},
		{"image: postgres", []string{"data:/var/lib/postgresql:hostPath"}, ""},
		{"image: redis", []string{"cache:/data:emptyDir"}, "is a store"},
		{"image: own/build, command: [/usr/bin/redis-server]", nil, "is a store"},
		{"image: own/build, ports: [{containerPort: 3306}]", nil, "is a store"},
		{"image: edoburu/pgbouncer, ports: [{containerPort: 5432}]", nil, ""},
		{"image: cloud-sql-proxy, ports: [{containerPort: 5432}]", nil, ""},
		{"image: oliver006/redis_exporter", nil, ""},
		{"image: memcached", nil, ""},
		{"image: grafana/grafana", []string{"storage:/var/lib/grafana:emptyDir"}, "/var/lib/grafana"},
		{"image: shop", []string{"uploads:/srv/files:ephemeral"}, "/srv/files"},
		{"image: shop", []string{"scratch:/tmp:emptyDir", "sockets:/var/run/shop:emptyDir", "data-cache:/app/.next/cache:emptyDir", "static:/shared:emptyDir"}, ""},
		{"image: nginx", []string{"spool:/var/lib/nginx:emptyDir", "html:/usr/share/nginx/html:emptyDir"}, ""},
		{"image: vllm/vllm-openai", []string{"model-storage:/root/.cache/huggingface:emptyDir", "shm:/dev/shm:emptyDir"}, ""},
	} {
		var mounts, volumes []string
		for _, volume := range c.volumes {
			parts := strings.Split(volume, ":")
			if mounts = append(mounts, "{name: "+parts[0]+", mountPath: "+parts[1]+"}"); parts[2] != "" {
				volumes = append(volumes, "{name: "+parts[0]+", "+parts[2]+": {}}")
			}
		}
		var spec corev1.PodSpec
		text := "{containers: [{name: main, " + c.container + ", volumeMounts: [" + strings.Join(mounts, ", ") + "]}], volumes: [" + strings.Join(volumes, ", ") + "]}"
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if got := passingData(spec); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s with %v: got %q, want %q", c.container, c.volumes, got, c.want)
		}
	}
}
