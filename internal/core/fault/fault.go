// Package fault builds errors that read as one line: the object, the cause and the way out.
package fault

import (
	"errors"
	"net/url"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// An explanation is an error in Torpor's words, over a cause that errors.Is and errors.As still find.
type explanation struct {
	message string
	cause   error
}

func (e *explanation) Error() string { return e.message }

func (e *explanation) Unwrap() error { return e.cause }

// Explain returns an error that says message in place of what its cause says.
func Explain(cause error, message string) error { return &explanation{message, cause} }

// Wrap puts what was being done in front of err, and returns nil for nil.
func Wrap(err error, doing string) error {
	if err == nil {
		return nil
	}
	return Explain(err, doing+": "+Text(err.Error())+wayOut(err))
}

// wayOut advises on the failures that any call to the API server can meet, at the innermost Wrap only.
func wayOut(err error) string {
	var explained *explanation
	var request *url.Error
	switch {
	case errors.As(err, &explained):
		return ""
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		return "; ask for a Role that allows this, or use another account"
	case apierrors.IsUnauthorized(err):
		return "; log in again, or check the kubeconfig's credentials"
	case errors.As(err, &request):
		return "; check that the server is up and that its address is right"
	}
	return ""
}

// Line returns an error with those of its causes that its own message leaves out, as one line. A nuclio error, such as
// a plugin returns, prints only its outermost message.
func Line(err error) string {
	line := err.Error()
	for cause := errors.Unwrap(err); cause != nil; cause = errors.Unwrap(cause) {
		if !strings.Contains(Text(line), Text(cause.Error())) {
			line += ": " + cause.Error()
		}
	}
	return Joined(line)
}

// Joined returns the lines of several errors as one.
func Joined(lines string) string { return Text(strings.ReplaceAll(lines, "\n", "; ")) }

// Text makes s safe to show on one line of a terminal: a control character becomes a space.
func Text(s string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, s))
}

// Cut returns s as Text, at most limit characters long.
func Cut(s string, limit int) string {
	runes := []rune(Text(s))
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:limit-1]) + "…"
}
