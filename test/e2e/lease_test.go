//go:build cluster

package e2e

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/torpor/torpor/internal/core/model"
)

type countedConn struct {
	net.Conn
	received *atomic.Int64
}

func (c countedConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.received.Add(int64(n))
	return n, err
}

func TestNative_WhatAPrimaryIsGrantedForItsLeaseCoversARenewal(t *testing.T) {
	t.Parallel()
	// The answer's headers and its body, and the acknowledgements of the request's.
	const packets, renewals = 4, 10
	p := newNamespace(t)
	owner := p.deploy(notEnrolled, noService, asleep).current()
	config, err := clientcmd.BuildConfigFromFlags("", fakes.Kubeconfig())
	check(t, err)
	var received atomic.Int64
	config.QPS, config.ContentType, config.Dial = -1, "application/json", func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return countedConn{conn, &received}, err
	}
	client := coordination.NewForConfigOrDie(config).Leases(p.namespace)
	lease, err := client.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name: owner.Name, Labels: map[string]string{"cnpg.io/cluster": owner.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: owner.Name, UID: owner.UID, Controller: new(true)}},
	}}, metav1.CreateOptions{FieldManager: "operator"})
	check(t, err)
	received.Store(0)
	for range renewals {
		now := metav1.NowMicro()
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new(owner.Name + "-1"), LeaseDurationSeconds: new(int32(15)), AcquireTime: &now, RenewTime: &now, LeaseTransitions: new(int32(1))}
		lease, err = client.Update(t.Context(), lease, metav1.UpdateOptions{FieldManager: "instance"})
		check(t, err)
	}
	took := received.Load()/renewals + packets*model.Packet
	t.Logf("a renewal takes %d bytes", took)

	for version, covered := range map[string]bool{"1.29.1": false, "1.30.0": true} {
		pulses := model.ReadPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"cnpg.io/instanceRole": "primary"}, Annotations: map[string]string{"cnpg.io/operatorVersion": version},
		}}).Background.Probes
		if (len(pulses) == 1 && int64(pulses[0].Received) >= took) != covered {
			t.Errorf("a primary of %s is granted %v", version, pulses)
		}
	}
}
