// Package doctor checks the installs that serve a namespace, and their apps, and says how to mend what it finds.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
)

// A Level is how grave a finding is.
type Level string

// A Problem keeps Torpor from working as its owner has asked. A Warning does not, or could not be checked.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// A Finding is the outcome of one check. Its JSON is a part of the CLI's contract.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	// Fix is empty for what is OK.
	Fix string `json:"fix,omitempty"`
	// Setting is the YAML that Fix says to add, if it names any.
	Setting string `json:"setting,omitempty"`
	// Code is that of the reason, if the finding is that an app stays up.
	Code keepawake.Code `json:"code,omitempty"`
}

const correctKey = "correct the key, or remove it"

type findings []Finding

func (f *findings) add(level Level, subject, detail, fix string) {
	f.addCoded("", level, subject, detail, fix)
}

func (f *findings) addCoded(code keepawake.Code, level Level, subject, detail, fix string) {
	*f = append(*f, Finding{Level: level, Subject: subject, Detail: fault.Text(detail), Fix: fault.Text(fix), Code: code})
}

// Examine checks a namespace, or all for an empty one. It changes nothing.
func Examine(ctx context.Context, find *lookup.Finder, namespace string) ([]Finding, error) {
	survey, err := find.Survey(ctx, namespace)
	if err != nil {
		return nil, err
	}
	apps := survey.Apps(labels.Everything())
	var found findings
	if unseen := survey.Unseen(); unseen != "" {
		found.add(Warning, "account", unseen, "run this with an account that may list them")
	}
	for _, cause := range survey.Broken() {
		found.add(Problem, "kinds", "the apps of one kind are neither shown nor woken: "+cause,
			"fix that kind's CustomResourceDefinition, or its conversion webhook")
	}
	installs, complete, err := leases.ListVisible(ctx, find.Clients, namespace)
	installs = slices.DeleteFunc(installs, func(in *install.Install) bool {
		return namespace != metav1.NamespaceAll && !in.Covers(namespace) && in.Namespace != namespace
	})
	switch {
	case err != nil:
		found.add(Warning, "install", "not checked: "+err.Error(), "run this with an account that may list Leases")
	case len(installs) == 0 && !complete:
		found.add(Warning, "install", "not checked: none is in this namespace, and this account may not look in the others",
			"run this with an account that may list Leases")
	case len(installs) == 0 && namespace == metav1.NamespaceAll:
		found.add(Problem, "install", "the cluster has no Torpor",
			"install the chart, or read the log of deployment/torpor-dlx if that is done")
	case len(installs) == 0:
		found.add(Problem, "install", "no Torpor serves this namespace",
			"install the chart, or read the log of deployment/torpor-dlx if that is done")
	}
	for _, in := range installs {
		found.checkLease(in, time.Now())
		found.checkParts(ctx, find.Clients, in.Namespace)
		found.checkAccounts(ctx, find.Clients, in)
	}
	for _, one := range survey.Overlooked() {
		found.add(Warning, one.Workload, one.Detail, correctKey)
	}
	routes := found.readRouting(ctx, find.Clients, namespace)
	found.checkStranded(routes, installs)
	found.noteEndpointsReaders(apps)
	refusals := status.ReadRefusals(ctx, find.Clients, survey, apps)
	for _, a := range apps {
		if refusal := refusals.Of(a, time.Now()); refusal.Exists() {
			found.addCoded(refusal.Code, Problem, a.Workload.Title(), "it neither wakes nor sleeps: "+refusal.Message,
				"change the workload as that says, or exempt Torpor's accounts from that rule")
			continue
		}
		found.checkApp(a, routes)
		if survey.IsSilentWorker(a) {
			found.add(Warning, a.Workload.Title(), status.SilentWorker, status.SilentWorkerFix)
		}
	}
	return found, found.checkGitOps(ctx, find, apps)
}

// checkApp reports what the controller and the autoscaler have recorded, since they see what this account may not. It
// takes nobody's word for where the app's Services lead.
func (f *findings) checkApp(a *app.App, routes *routes) {
	w, r, before := a.Workload, a.Record, len(*f)
	why := "torpor why " + w.String() + " -n " + w.Namespace
	for _, unknown := range a.Settings.Unknown {
		f.add(Warning, w.Title(), unknown, correctKey)
	}
	if r != nil && r.QueryFault != "" {
		f.addCoded(keepawake.Query, Problem, w.Title(), "its query neither wakes it nor lets it sleep: "+r.QueryFault,
			"correct torpor/query, or the chart's autoscaler.prometheusURL")
	}
	if r != nil && !r.SizeGuessed.IsZero() {
		f.add(Warning, w.Title(), lifecycle.SizeGuess,
			"kubectl scale "+w.String()+" -n "+w.Namespace+" --replicas N, or nothing if 1 is right")
	}
	switch misled := routes.misled(a); {
	case a.Unreadable != nil:
		f.add(Problem, w.Title(), a.Unreadable.Error(), "install the Torpor that wrote it, or a later one")
	case r != nil && r.Rule.Code == keepawake.CannotWake:
		f.addCoded(r.Rule.Code, Problem, w.Title(), "a connection would not wake it: "+r.Rule.Message,
			"remove the cause, or run torpor wake until then")
	case r != nil && (r.Rule.Code == keepawake.NoPort || r.Rule.Code == keepawake.OriginalLost):
		f.addCoded(r.Rule.Code, Problem, w.Title(), r.Rule.Message, "follow that advice; "+why+" shows its Services")
	case misled != "":
		f.addCoded(keepawake.CannotWake, Problem, w.Title(), "a connection would not wake it: "+misled,
			"the install in "+r.Install+" repairs that within seconds: if this lasts, read the logs of its pods")
	case a.Settings.Invalid != "":
		f.addCoded(keepawake.BadSetting, Problem, w.Title(), a.Settings.Invalid,
			"correct the annotation, on the workload or on its Namespace")
	case r == nil:
		f.add(Problem, w.Title(), "it is enrolled, and no Torpor has taken it up", "fix the Torpor that serves "+w.Namespace)
	case r.Overdue != "":
		f.addCoded(keepawake.Overdue, Problem, w.Title(), r.Overdue, "follow that advice; "+why+" shows its pods and Events")
	case r.Rule.Code == keepawake.CannotRead || r.Rule.Code == keepawake.Unreachable || r.Evidence.Code == keepawake.NoMetric:
		f.addCoded(r.KeptAwake().Code, Problem, w.Title(), "it never sleeps: "+r.KeptAwake().Message, "follow that advice")
	case r.Rule.Code == keepawake.Risk:
		f.addCoded(r.Rule.Code, Problem, w.Title(), "it never sleeps: "+r.Rule.Message,
			"remove the cause, accept the risk where that is offered, or run torpor disable")
	case r.Evidence.Code == keepawake.Uncounted:
		f.addCoded(r.Evidence.Code, Problem, w.Title(), r.Evidence.Message, "for a certificate, as kubeadm and kind sign them, "+
			"set the chart's autoscaler.kubeletInsecureTLS; else let the autoscaler reach the kubelets' port")
	case r.LastFailure.Exists():
		f.add(Problem, w.Title(), "its last start failed: "+r.LastFailure.Detail, "see its pods and Events with "+why)
	case r.Rule.Exists() || r.Awaits != "":
		reason := r.KeptAwake()
		f.addCoded(reason.Code, Warning, w.Title(), "it stays up: "+reason.Message, "nothing if you intend that, or else see "+why)
	case len(*f) == before:
		f.add(OK, w.Title(), "it is "+string(r.Phase())+", with no risk and no bad setting", "")
	}
}

// A sameness is what the findings that are said once have in common.
type sameness struct {
	level           Level
	detail, setting string
}

func samenessOf(f Finding) sameness {
	if f.Code == keepawake.HeldAwake {
		// Each hold has an end of its own.
		return sameness{level: f.Level, detail: "it stays up: it is held awake, and torpor status says until when"}
	}
	return sameness{f.Level, f.Detail, f.Setting}
}

// Fold returns the findings with each said once, for all of its subjects. Its fix is that for the first of them.
func Fold(all []Finding) (folded []Finding) {
	const named = 3
	subjects := map[sameness][]string{}
	for _, f := range all {
		key := samenessOf(f)
		subjects[key] = append(subjects[key], f.Subject)
		if len(subjects[key]) == 1 {
			folded = append(folded, f)
		}
	}
	for i, f := range folded {
		key := samenessOf(f)
		names := subjects[key]
		folded[i].Subject = strings.Join(names[:min(len(names), named)], ", ")
		if len(names) > named {
			folded[i].Subject += fmt.Sprintf(" and %d more", len(names)-named)
		}
		if len(names) > 1 {
			folded[i].Detail = key.detail
		}
	}
	return folded
}
