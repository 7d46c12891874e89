package ui

import (
	"errors"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/pkg/workload"
)

var (
	lackOfRights = regexp.MustCompile(`cannot (\w+) resource "([^"]+)"(?:.* in the namespace "([^"]+)")?`)
	denial       = regexp.MustCompile(`(?s)denied (?:the )?request: (.+)`)
)

// brief says in a line what has gone wrong. The page has come by its names from the server, so what is not found has gone.
func brief(err error) string {
	answer := kube.Answer(err)
	var waited *workload.WaitError
	switch rights, denied := lackOfRights.FindStringSubmatch(answer), denial.FindStringSubmatch(answer); {
	case errors.As(err, new(refusal)) || errors.As(err, &waited):
	case apierrors.IsNotFound(err) || errors.Is(err, lookup.ErrNoMembers):
		return "it has been deleted, or is no longer enrolled"
	case apierrors.IsForbidden(err) && rights != nil:
		verb, where := "change", "every namespace"
		if rights[1] == "get" || rights[1] == "list" || rights[1] == "watch" {
			verb = "read"
		}
		if rights[3] != "" {
			where = rights[3]
		}
		return "you may not " + verb + " " + rights[2] + " in " + where + ": ask for a Role that allows " + rights[1]
	case kube.IsRefusal(err) && denied != nil:
		return "a rule of the cluster refuses it: " + fault.Cut(denied[1], 300)
	case kube.IsUnanswered(err):
		return "the API server does not answer"
	}
	return fault.Joined(err.Error())
}
