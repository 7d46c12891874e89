package make_test

import (
	"errors"
	"os/exec"
	"regexp"
	"testing"
)

func TestSetUpStepPrintsOneLineUnlessItFails(t *testing.T) {
	t.Parallel()
	const noisy = "echo unpacking; echo no space left >&2; exit "
	c := &checkout{t: t, dir: root}
	if out := c.run("hack/quietly.sh", "Installing", "sh", "-c", noisy+"0"); !regexp.MustCompile(`^Installing \.\.\. done in \d+ s\n$`).MatchString(out) {
		t.Errorf("a step that works prints %q", out)
	}
	out, err := c.try("hack/quietly.sh", "Installing", "sh", "-c", noisy+"3")
	var exit *exec.ExitError
	if out != "Installing ... failed\nunpacking\nno space left\n" || !errors.As(err, &exit) || exit.ExitCode() != 3 {
		t.Errorf("a step that fails prints %q, and ends with %v", out, err)
	}
}
