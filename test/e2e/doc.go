// Package e2e tests Torpor on a cluster, as pods under the chart's own RBAC. A test looks like this:
//
//	func TestRequestWakesAnApp(t *testing.T) {
//		t.Parallel()
//		s := newNamespace(t).deploy(asleep)
//		s.call()
//		s.awaitDirect()
//	}
//
// # Tiers
//
// make native runs the tests on the fake nodes of package native, and make e2e on the real node of hack/cluster. A test
// runs on both, unless its name begins with one of these:
//
//   - TestKubelet_: only on a real node, for pulls, limits, hooks, sessions, stops and the timing of counters.
//   - TestNode_: everywhere, but make test runs it only on the real node.
//   - TestNative_: only on fake nodes, for several nodes, IPv6, routing that lags, NetworkPolicies and the DNS.
//   - TestAlone_: without t.Parallel, since it stops the control plane, restores etcd or breaks a kind. CI leaves out the
//     one with a hundred slow shutdowns: run make native RUN=Hundred.
//   - TestGitOps_: in make gitops, with Argo CD's own controller and Flux's library.
//   - TestLlama: in make llama, with the real llama.cpp.
//   - TestLastRelease: in make upgrade, which builds that release from git's history.
//
// make test needs root and QEMU for the real node. Without them it says what it has skipped, and with CI set it fails.
// It installs Torpor there once, so such a test cannot use selectorPlace: run make e2e RUN=WithSelectorRouting. The race
// detector watches the real node's tests, and with make race those whose own process has the scaler.
//
// KEDA and the operators are played by the controllers in standins_test.go and argo_test.go. Load balancers and sidecars are
// played by nginx and HAProxy, in door_test.go: make test runs one cycle behind each, and make fronts 20.
//
// # Waiting
//
// Wait with eventually, await, awaitReturn or a patient context. Each gives up after 50 s on fake nodes and 10 minutes on a
// real one, and prints the app's pods, Events and logs. A test that hangs anywhere else ends the run 7 s later, with its
// stack. A patient context is for one wait: give a call that stays open over several steps the test's own context.
//
// Only a few tests run at a time for each core. One that mostly waits for timers calls slow, and one that runs no pod and
// waits for a time of day calls unqueued. If an app gets no traffic, spare the node its pod with gated or fakeReady.
// Beside other heavy work, routing lags longer than the tests' settle, and they fail. So they can if a hypervisor
// withholds a third of the CPU, which each run reports.
//
// # Your own cluster
//
//	KUBECONFIG=FILE E2E_REGISTRY=REGISTRY E2E_HOST_IP=ADDRESS make e2e
//
// Use one that you can throw away, since Torpor and the tests' CRDs stay in it. Its nodes must be amd64, with kubelets that
// its CA has signed. This machine needs routes to its pods and Services, and pods must reach it at ADDRESS. Give
// E2E_PUSH_REGISTRY if the registry has another name here, and CRANE_ARGS=--insecure if it has no TLS. The cases that stop
// the API server, play a registry or a webhook, or need a DLX on every node are skipped. This is tested only against the
// local cluster.
package e2e
