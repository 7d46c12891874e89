package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file says on the standard error what a command is waiting for.

const (
	redrawEvery = 100 * time.Millisecond
	// A log gets a line for each wait that has lasted for longWait, and at most mostLines at a time.
	longWait  = 3 * time.Second
	mostLines = 5
)

// showProgress does so until the returned function is called.
func (k *call) showProgress() (stop func()) {
	began, told := time.Now(), map[actions.Wait]bool{}
	show, every := func(context.Context) { k.logWaits(told) }, longWait/2
	if fd, ok := terminal(k.cmd.ErrOrStderr()); ok {
		show, every = func(context.Context) { k.drawWait(fd, began) }, redrawEvery
	}
	ctx, cancel := context.WithCancel(context.Background())
	var showing wait.Group
	showing.Start(func() { wait.UntilWithContext(ctx, show, every) })
	return func() {
		cancel()
		showing.Wait()
		_ = k.print(io.Discard, "") // That only clears the line.
	}
}

// drawWait shows the longest wait in the terminal's last line.
func (k *call) drawWait(fd int, began time.Time) {
	// A wait that has ended must not be drawn over the output that follows it.
	k.printing.Lock()
	defer k.printing.Unlock()
	waits := k.Waits.All()
	if len(waits) == 0 {
		return
	}
	text := "[" + settings.FormatDuration(time.Since(began).Truncate(time.Second)) + "] "
	if total := k.total.Load(); total > 0 {
		text += fmt.Sprintf("%d of %d done; ", k.done.Load(), total)
	}
	width, _, _ := term.GetSize(fd)
	k.progressing = true
	k.cmd.PrintErr("\r\x1b[K" + fault.Cut(text+waits[0].String(), max(width, 40)-1))
}

func (k *call) logWaits(told map[actions.Wait]bool) {
	var text string
	untold := 0
	for _, one := range k.Waits.All() {
		if told[one] || time.Since(one.Since) < longWait {
			continue
		}
		if told[one], untold = true, untold+1; untold <= mostLines {
			text += "Waiting: " + fault.Text(one.String()) + "\n"
		}
	}
	if untold > mostLines {
		text += fmt.Sprintf("Waiting: %d more\n", untold-mostLines)
	}
	if text != "" {
		_ = k.print(k.cmd.ErrOrStderr(), text) // There is nowhere else to say it.
	}
}
