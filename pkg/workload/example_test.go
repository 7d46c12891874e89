package workload_test

import (
	"context"
	"errors"
	"log"

	"k8s.io/client-go/rest"

	"github.com/torpor/torpor/pkg/workload"
)

func ExampleClient_Scale() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	client, err := workload.NewClient(config)
	if err != nil {
		log.Fatal(err)
	}
	ctx, job := context.Background(), workload.ParseRef("dev", "job/import")

	_, err = client.Scale(ctx, job, workload.Add(2), workload.Options{CurrentSize: new(int32(1))})
	if errors.As(err, new(*workload.PreconditionError)) {
		log.Print("someone else has scaled it: ", err)
	} else if err != nil {
		log.Fatal(err)
	}
	if err := client.WaitRollout(ctx, job); err != nil {
		log.Fatal(err)
	}
}
