//go:build cluster

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// varying matches what differs from one run to the next: times, ages, addresses and the names of pods.
var varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|\w{3} \d{4}-\d\d-\d\d [\d:]+ [\w+-]+|\b(\d+[hms])+\b|\d+\.\d+\.\d+\.\d+|shop-\w+-\w{5}\b`)

func steadyPart(output string) string {
	// On a slow node, torpor why ends with the Warning of a probe that came before the app listened.
	output, _, _ = strings.Cut(output, "\nAGE ")
	return strings.Join(strings.Fields(varying.ReplaceAllString(output, "*")), " ")
}

// fenced returns the code blocks of one language.
func fenced(markdown, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(markdown, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// It types each command as a reader would. Only those that change nothing are repeated, until they print what the page shows.
func TestTutorialGivesTheOutputThatItShows(t *testing.T) {
	slow(t)
	t.Parallel()
	begin(t)
	page, err := os.ReadFile(root + "docs/tutorial.md")
	check(t, err)
	programs, err := filepath.Abs(root + "bin")
	check(t, err)
	text, dir := strings.ReplaceAll(string(page), "busybox:1.37", image("busybox")), t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "shop.yaml"), []byte(fenced(text, "yaml")[0]), 0o600))
	t.Cleanup(func() {
		if t.Failed() {
			place{t: t, namespace: "tutorial", home: clusterHome}.report("shop")
			_, _ = execute(context.WithoutCancel(t.Context()), "", "kubectl", "delete", "namespace", "tutorial", "--wait=false")
		}
	})

	steps := strings.Split("\n"+strings.Join(fenced(text, "console"), ""), "\n$ ")[1:]
	if len(steps) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	onlyReads := regexp.MustCompile(`^(torpor (status|why)|kubectl get) `)
	for _, step := range steps {
		command, want, _ := strings.Cut(step, "\n")
		var got string
		matches := func() bool {
			got, _ = execute(t.Context(), "", "bash", "-c", `cd "$0" && PATH=$1:$PATH && `+command, dir, programs)
			return steadyPart(got) == steadyPart(want)
		}
		for waiting := patient(t); !matches(); time.Sleep(time.Second) {
			if !onlyReads.MatchString(command) || waiting.Err() != nil {
				t.Fatalf("%s prints:\n%s\nThe tutorial shows:\n%s", command, got, want)
			}
		}
		dog.Progress(t.Name())
		t.Logf("$ %s\n%s", command, got)
	}
}
