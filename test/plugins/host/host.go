// Command host knows only the ResourceScaler interface, and uses it as v3io's programs do. It takes PLUGIN KUBECONFIG
// NAMESPACE, and then one of these:
//
//	SIZE             sets every resource to that size
//	idle NAME        puts the resource to zero whose name is that of an object in the metrics
//	dlx ADDRESS DNS  wakes the resource that a request's header names, and passes the request to its Service
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"plugin"
	"slices"
	"strconv"
	"sync"
	"time"

	scalertypes "github.com/v3io/scaler-types"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	symbol := must(must(plugin.Open(os.Args[1])).Lookup("New"))
	scaler := must(symbol.(func(string, string) (scalertypes.ResourceScaler, error))(os.Args[2], os.Args[3]))
	config := must(scaler.GetConfig())
	switch args := os.Args[4:]; args[0] {
	case "dlx":
		server := http.Server{Addr: args[1], Handler: newDLX(scaler, config.DLXOptions, args[2]), ReadHeaderTimeout: time.Minute}
		log.Fatal(server.ListenAndServe())
	case "idle":
		scale(scaler, slices.DeleteFunc(must(scaler.GetResources()), func(r scalertypes.Resource) bool { return r.Name != args[1] }), 0)
	default:
		scale(scaler, must(scaler.GetResources()), must(strconv.Atoi(args[0])))
	}
}

func scale(scaler scalertypes.ResourceScaler, resources []scalertypes.Resource, size int) {
	must(size, scaler.SetScale(resources, size))
	for _, resource := range resources {
		fmt.Printf("scaled %s, behind %s, to %d\n", resource.Name, must(scaler.ResolveServiceName(resource)), size)
	}
}

// newDLX takes a resource for ready for a minute after its wake, and dials every Service on one port.
func newDLX(scaler scalertypes.ResourceScaler, options scalertypes.DLXOptions, dns string) http.HandlerFunc {
	var mu sync.Mutex
	woken := map[string]time.Time{}
	dialer := net.Dialer{Resolver: &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, dns)
	}}}
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		resource := scalertypes.Resource{Name: r.Header.Get(options.TargetNameHeader)}
		service, err := scaler.ResolveServiceName(resource)
		if err == nil && time.Since(woken[resource.Name]) > time.Minute {
			err = scaler.SetScale([]scalertypes.Resource{resource}, 1)
			woken[resource.Name] = time.Now()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		if options.Namespace != "*" {
			service += "." + options.Namespace // A pod's resolver would add this, and what follows.
		}
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fmt.Sprintf("%s.svc.cluster.local:%d", service, options.TargetPort)})
		proxy.Transport = &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}
		proxy.ServeHTTP(w, r)
	}
}
