// Command sample runs the sample app: HTTP on 8080, HTTPS on 8443, gRPC on 9090, an echo on 7000, and one that speaks
// first on 7001. With -get it is a client instead.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/torpor/torpor/test/sample"
)

func main() {
	start := flag.Duration("start", 0, "how long it takes to listen")
	stop := flag.Duration("stop", 2*time.Second, "how long it goes on serving after SIGTERM, while its Services catch up")
	get := flag.String("get", "", "URL to fetch and print")
	store := flag.String("store", "", "address of a Redis in which /data keeps a word")
	api := flag.String("api", "", "URL to pass /data on to")
	database := flag.String("database", "", "address of a PostgreSQL to connect to before the start, and to ask for /data")
	work := flag.String("work", "", "address of a Redis to keep busy")
	queue := flag.String("queue", "", "address of a Redis to take jobs from; :8081 says whether it has one")
	release := flag.String("release", "", "the name that /note gives, which keeps a text in /data")
	var model sample.Model
	flag.StringVar(&model.Name, "model", "", "name of the model to serve, as vLLM would")
	flag.DurationVar(&model.Pause, "pause", 0, "how long that takes to pause")
	flag.DurationVar(&model.Resume, "resume", 0, "how long it takes to resume")
	flag.StringVar(&model.Device, "device", "", "address of the device that it uses")
	gguf := flag.String("gguf", "", "file to write that model to, for llama.cpp")
	flag.Parse()
	if *gguf != "" {
		if err := sample.WriteModel(*gguf, model.Name); err != nil {
			log.Fatal(err)
		}
		return
	}
	if *get != "" {
		fetch(*get)
		return
	}
	tiers := http.NewServeMux()
	if *database != "" {
		tiers.Handle("/data", sample.Connect(*database))
	}
	time.Sleep(*start)
	told := make(chan os.Signal, 1)
	signal.Notify(told, syscall.SIGTERM, os.Interrupt)

	go sample.Echo(listen(":7000"), "")
	go sample.Echo(listen(":7001"), sample.Greeting)
	rpc, _ := sample.GRPC()
	go func(l net.Listener) { log.Print(rpc.Serve(l)) }(listen(":9090"))
	web := sample.HTTP()
	tiers.Handle("/", web.Handler)
	if behind, err := url.Parse(*api); *store != "" {
		tiers.Handle("/data", sample.Store(*store))
	} else if err == nil && *api != "" {
		tiers.Handle("/data", httputil.NewSingleHostReverseProxy(behind))
	}
	tiers.Handle("/note", sample.Note(*release, "/data/note"))
	if *store+*api+*release+*database != "" {
		web.Handler = tiers
	}
	if model.Name != "" {
		web.Handler = model.Load(web.Handler)
	}
	if *work != "" {
		go sample.Work(*work)
	}
	if *queue != "" {
		var worker sample.Worker
		go worker.Run(*queue)
		go func(l net.Listener) {
			log.Print((&http.Server{Handler: &worker, ReadHeaderTimeout: time.Minute}).Serve(l))
		}(listen(":8081"))
	}
	secure := &httptest.Server{Listener: listen(":8443"), Config: &http.Server{Handler: web.Handler, ReadHeaderTimeout: time.Minute}}
	secure.StartTLS()
	go func(l net.Listener) { log.Print(web.Serve(l)) }(listen(":8080"))

	<-told
	web.SetKeepAlivesEnabled(false)
	time.Sleep(*stop)
	log.Print("stopped: ", web.Shutdown(context.Background()))
}

func listen(address string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func fetch(address string) {
	response, err := http.Get(address) //nolint:gosec,noctx // The test gives the URL, and bounds the pod's life.
	if err != nil {
		log.Fatal(err)
	}
	_, err = io.Copy(os.Stdout, response.Body)
	if _ = response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
		log.Fatal(response.Status, err)
	}
}
