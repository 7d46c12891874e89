// Command flux applies a manifest at intervals, with the library and the options of Flux's kustomize-controller. It is a
// module of its own, so that Torpor does not depend on Flux.
package main

import (
	"bytes"
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/yaml"
)

func main() {
	namespace := flag.String("namespace", "", "where the objects go")
	dir := flag.String("dir", "", "directory with the objects in app.yaml, and a Kustomization's spec in spec.yaml")
	interval := flag.Duration("interval", time.Minute, "time between two reconciliations")
	flag.Parse()
	cluster, err := client.New(config.GetConfigOrDie(), client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	manager := ssa.NewResourceManager(cluster, nil, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	for ; ; time.Sleep(*interval) {
		changes, err := reconcile(manager, *namespace, *dir)
		if err != nil {
			log.Fatal(err)
		}
		log.Print(changes)
	}
}

func reconcile(manager *ssa.ResourceManager, namespace, dir string) (*ssa.ChangeSet, error) {
	options, err := readSpec(filepath.Join(dir, "spec.yaml"))
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, "app.yaml"))
	if err != nil {
		return nil, err
	}
	objects, err := utils.ReadObjects(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		object.SetNamespace(namespace)
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return nil, err
	}
	manager.SetOwnerLabels(objects, "app", namespace)
	return manager.ApplyAll(context.Background(), objects, options)
}

func readSpec(path string) (ssa.ApplyOptions, error) {
	options := ssa.DefaultApplyOptions()
	// The controller takes over what kubectl has written.
	options.Cleanup.FieldManagers = []ssa.FieldManager{
		{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply}, {Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
		{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
	}
	var spec struct {
		Ignore []struct {
			Paths  []string
			Target *jsondiff.Selector
		}
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.UnmarshalStrict(text, &spec)
	}
	for _, rule := range spec.Ignore {
		options.DriftIgnoreRules = append(options.DriftIgnoreRules, jsondiff.IgnoreRule{Paths: rule.Paths, Selector: rule.Target})
	}
	return options, err
}
