package model

import (
	"path"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// This file finds the data that a pod template keeps. Nothing declares which files matter, so it goes by names.

// These are lists of words, each with a space on both sides.
const (
	dataWords    = " data datadir db database pgdata storage store persistence persistent uploads "
	scratchWords = " scratch tmp temp cache caches run sock socket sockets shm log logs conf config etc secrets certs nginx varnish "
	// storeNames end the names of the images of stores, or are their commands.
	storeNames = " postgres postgresql postgresql-repmgr postgis pgvector timescaledb timescaledb-ha spilo cockroach " +
		"mysql mysqld mysql-server mariadb mariadbd mariadb-galera percona percona-server mongo mongod mongodb " +
		"redis redis-server redis-cluster redis-stack redis-stack-server valkey valkey-server keydb dragonfly etcd zookeeper " +
		"elasticsearch opensearch solr meilisearch typesense qdrant weaviate chroma milvus rabbitmq kafka cp-kafka redpanda " +
		"minio clickhouse clickhouse-server cassandra scylla couchdb influxdb neo4j prometheus "
	// relayWords are in the names of programs that have a store's port, and none of its data.
	relayWords = " proxy proxysql haproxy pgbouncer pgpool pgcat pooler router sentinel exporter envoy socat mongos "
)

func listed(list, word string) bool { return word != "" && strings.Contains(list, " "+word+" ") }

func hasWord(text, list string) bool {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool { return listed(list, word) })
}

// imageName returns the end of an image's name, which mirrors keep, and its tag.
func imageName(image string) (name, tag string) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}

func isStore(container corev1.Container) bool {
	name, _ := imageName(container.Image)
	var command string
	if len(container.Command) > 0 {
		command = path.Base(container.Command[0])
	}
	if hasWord(name+" "+command+" "+container.Name, relayWords) {
		return false
	}
	// PostgreSQL, MySQL, SQL Server, MongoDB and Redis.
	storePorts := []int32{5432, 3306, 1433, 27017, 6379}
	return listed(storeNames, name) || listed(storeNames, command) ||
		slices.ContainsFunc(container.Ports,
			func(port corev1.ContainerPort) bool { return slices.Contains(storePorts, port.ContainerPort) })
}

func holdsData(mount corev1.VolumeMount) bool {
	names := mount.Name + " " + mount.MountPath
	return (hasWord(names, dataWords) || strings.HasPrefix(mount.MountPath, "/var/lib/")) && !hasWord(names, scratchWords)
}

// volumeOf returns the source of a mount. One that the template lacks is a StatefulSet's claim.
func volumeOf(spec corev1.PodSpec, mount corev1.VolumeMount) corev1.VolumeSource {
	if at := slices.IndexFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }); at >= 0 {
		return spec.Volumes[at].VolumeSource
	}
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}
}

// passingData says which data ends with a pod, or returns "".
func passingData(spec corev1.PodSpec) string {
	for _, container := range lasting(spec) {
		var persists bool
		for _, mount := range container.VolumeMounts {
			switch volume := volumeOf(spec, mount); {
			case mount.ReadOnly || volume.ConfigMap != nil || volume.Secret != nil || volume.Projected != nil || volume.DownwardAPI != nil:
			case volume.EmptyDir == nil && volume.Ephemeral == nil && volume != corev1.VolumeSource{}:
				persists = true
			case holdsData(mount):
				return "container " + container.Name + " keeps " + mount.MountPath + " in the volume " + mount.Name +
					", which ends with its pod"
			}
		}
		if !persists && isStore(container) {
			return "container " + container.Name + " is a store with no persistent volume"
		}
	}
	return ""
}

// writesClaim reports whether all pods of a template would write to one persistent volume.
func writesClaim(spec corev1.PodSpec) bool {
	return slices.ContainsFunc(lasting(spec), func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
			claim := volumeOf(spec, mount).PersistentVolumeClaim
			return claim != nil && claim.ClaimName != "" && !claim.ReadOnly && !mount.ReadOnly
		})
	})
}
