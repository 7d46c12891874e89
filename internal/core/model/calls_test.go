package model

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestMentionsAreTheHostsThatATemplateNames(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{
		"DATABASE_URL=postgres://shop:secret@db:5432/shop?sslmode=disable": "/db",
		"DSN=shop:secret@tcp(mysql:3306)/shop":                             "/mysql",
		"DSN=host=db user=shop":                                            "/db",
		"SPRING=jdbc:postgresql://db/shop":                                 "/db",
		"REDIS_HOST=pr-42-redis-master":                                    "/pr-42-redis-master",
		"PGHOST=db.data.svc.cluster.local.":                                "data/db",
		"API=http://api.shop":                                              "shop/api /shop",
		"PRIMARY=db-0.db.data.svc":                                         "data/db",
		"KAFKA_BROKERS=kafka-a:9092,kafka-b:9092":                          "/kafka-a /kafka-b",
		"QUEUE=redis://:$(PASSWORD)@redis:$(PORT)":                         "/redis",
		"serve --upstream api --cache=redis:6379":                          "/api /redis",
		"DSN=shop:$(PASSWORD)@tcp(mysql:3306)/shop":                        "/mysql",
		"DB_ADDRESS='db'":                                                  "/db",
		"ETCD_ENDPOINTS=one,two":                                           "/one /two",
		"LOG_LEVEL=info":                                                   "",
		"until pg_isready -h db; do sleep 1; done":                         "/db",
		"POSTGRES_USER=postgres":                                           "",
		"serve --served-model-name llama --listen localhost:80 :8080":      "",
		"CORS_ORIGIN=http://frontend":                                      "",
		"ALLOWED_HOSTS=frontend":                                           "",
	} {
		container := corev1.Container{Args: strings.Fields(given)}
		if name, value, _ := strings.Cut(given, "="); name == strings.ToUpper(name) {
			container = corev1.Container{Env: []corev1.EnvVar{{Name: name, Value: value}}}
		}
		if got := fmt.Sprint(readMentions(corev1.PodSpec{Containers: []corev1.Container{container}})); got != "["+want+"]" {
			t.Errorf("%s: got %s, want [%s]", given, got, want)
		}
	}
}

func TestPauseOfACronJobIsItsUsualOne(t *testing.T) {
	t.Parallel()
	for schedule, want := range map[string]time.Duration{
		"* * * * *": time.Minute, "*/5 8-18 * * 1-5": 5 * time.Minute, "0,5 3 * * *": 24*time.Hour - 5*time.Minute, "@hourly": time.Hour,
		"0 0 30 2 *": 1<<63 - 1, "now and then": 1<<63 - 1,
	} {
		if got := usualPause(schedule); got != want {
			t.Errorf("%s: got %s, want %s", schedule, got, want)
		}
	}
}

func TestOnlyAProbeThatDoesNoMoreThanPingIsAskedOfTheStore(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]StorePort{
		"pg_isready -U postgres": {Postgres, 5432},
		"exec pg_isready -U \"postgres\" -h 127.0.0.1 -p 5433\n[ -f /initialized ]":                                     {Postgres, 5433},
		"pg_isready --host=$POD_IP --port $PGPORT":                                                                      {Postgres, 5432},
		"REDISCLI_AUTH=x /usr/bin/redis-cli -p 6380 PING":                                                               {Redis, 6380},
		"p=\"${PASSWORD:-}\"\nif [[ -f \"$FILE\" ]]; then\n  p=$(cat \"$FILE\")\nfi\nmysqladmin status -uroot -p\"$p\"": {MySQL, 3306},
		"pg_isready\n[ -f /initialized ]":                                                                               {},
		"pg_isready && psql -c 'table orders'":                                                                          {},
		"test -f /restored\npg_isready":                                                                                 {},
		"pg_isready -h primary":                                                                                         {},
		"redis-cli info | grep link_status:up":                                                                          {},
		"redis-cli get ready":                                                                                           {},
		"/scripts/ready.sh":                                                                                             {},
		"":                                                                                                              {},
	} {
		probe := readProbe(&corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"/bin/bash", "-e", "-c", script}}}}, corev1.Container{})
		if probe.Store != want || probe.needsKubelet() != (want == StorePort{}) {
			t.Errorf("%q: got %v, want %v", script, probe.Store, want)
		}
	}
	ports := corev1.Container{Ports: []corev1.ContainerPort{{Name: "sql", ContainerPort: 3306, Protocol: corev1.ProtocolTCP}}}
	for port, want := range map[string]StorePort{"sql": {MySQL, 3306}, "6379": {Redis, 6379}, "8080": {}} {
		if got := readProbe(&corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.Parse(port)}}}, ports).Store; got != want {
			t.Errorf("port %s: got %v, want %v", port, got, want)
		}
	}
}
