// Command host knows only the ResourceScaler interface. Given PLUGIN KUBECONFIG NAMESPACE SIZE, it sets every resource to
// that size.
package main

import (
	"fmt"
	"log"
	"os"
	"plugin"
	"strconv"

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
	size, resources := must(strconv.Atoi(os.Args[4])), must(scaler.GetResources())
	must(scaler.GetConfig())
	must(size, scaler.SetScale(resources, size))
	for _, resource := range resources {
		fmt.Printf("scaled %s, behind %s, to %d\n", resource.Name, must(scaler.ResolveServiceName(resource)), size)
	}
}
