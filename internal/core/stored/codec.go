// Package stored has every format that Torpor keeps in a cluster, and reads and writes them. Each is a JSON object with
// a version. Older and newer releases read the same objects during an upgrade, so read docs/stored-formats.md before
// you change one.
package stored

import (
	"encoding/json"
	"fmt"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// Encode returns a value as JSON. To replace what is stored already, use Rewrite.
func Encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only a type that JSON cannot hold fails, and every test would show that.
	}
	return string(text)
}

// Rewrite returns the text that replaces old with value. It keeps the keys of old that T does not have, at any depth,
// since a newer Torpor may have written them. Such a key goes only with the object or the list that holds it: when
// value has no such object any more, or has changed the list. If nothing that T has changes, it returns old itself.
func Rewrite[T any](old string, value T) string {
	after := Encode(value)
	var known T
	if versionOf(old) != versionOf(after) || json.Unmarshal([]byte(old), &known) != nil {
		return after
	}
	switch before := Encode(known); before {
	case after:
		return old
	case old:
		return after
	default:
		// All three are JSON objects, so neither call fails.
		changes, _ := jsonpatch.CreateMergePatch([]byte(before), []byte(after))
		merged, _ := jsonpatch.MergePatch([]byte(old), changes)
		return string(merged)
	}
}

// versionOf returns 0 for a text that is missing, or too damaged to tell.
func versionOf(text string) int {
	if strings.HasPrefix(text, `{"version":1,`) {
		return 1 // That is how nearly all begin, and it spares a second reading.
	}
	var head struct {
		Version int `json:"version"`
	}
	if text == "" || json.Unmarshal([]byte(text), &head) != nil {
		return 0
	}
	return max(head.Version, 0)
}

// decode reports whether text was readable, with an error only if its version is above known.
func decode[T any](text string, known int, what string, into *T) (bool, error) {
	version := versionOf(text)
	return version > 0 && version <= known && json.Unmarshal([]byte(text), into) == nil, checkVersion(what, version, known)
}

func checkVersion(what string, version, known int) error {
	if version > known {
		return fmt.Errorf("%s has format %d, and this Torpor reads up to %d: upgrade Torpor", what, version, known)
	}
	return nil
}
