// Package ownership names Torpor in an object's managedFields, and takes it out again.
package ownership

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/fault"
)

// FieldManager is the name under which Torpor writes.
const FieldManager = "torpor"

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager || strings.HasPrefix(entry.Manager, FieldManager+"-write-")
}

// UniqueManager returns a field manager's name that tells one write from all others.
func UniqueManager(token string) string { return FieldManager + "-write-" + token }

// Owns reports whether managedFields lists Torpor. While it does, a server-side apply of a field that Torpor changed
// fails with a conflict.
func Owns(entries []metav1.ManagedFieldsEntry) bool { return slices.ContainsFunc(entries, isOurs) }

// DisownPatch returns the merge patch that takes Torpor out of an object's managedFields, at its resource version.
func DisownPatch(object metav1.Object) ([]byte, error) {
	others := slices.DeleteFunc(slices.Clone(object.GetManagedFields()), isOurs)
	if len(others) == 0 {
		// The server ignores an empty list, and clears the field for a list of one empty entry.
		others = []metav1.ManagedFieldsEntry{{}}
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: object.GetResourceVersion(), ManagedFields: others},
	})
	return patch, fault.Wrap(err, "encode managedFields")
}

// Manager returns the field manager, other than Torpor, that owns the field to which some keys lead.
func Manager(entries []metav1.ManagedFieldsEntry, keys ...string) string {
	for _, entry := range entries {
		if entry.FieldsV1 != nil && !isOurs(entry) && lists(entry.FieldsV1.GetRawBytes(), keys) {
			return entry.Manager
		}
	}
	return ""
}

// OfAnnotation returns the entries of the field managers, other than Torpor, that have written an annotation.
func OfAnnotation(entries []metav1.ManagedFieldsEntry, key string) (found []metav1.ManagedFieldsEntry) {
	for _, entry := range entries {
		// The search spares nearly every entry its parsing.
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(key)) &&
			Manager([]metav1.ManagedFieldsEntry{entry}, "metadata", "annotations", key) != "" {
			found = append(found, entry)
		}
	}
	return found
}

func lists(owned json.RawMessage, keys []string) bool {
	if len(keys) == 0 {
		return owned != nil
	}
	var fields map[string]json.RawMessage
	return json.Unmarshal(owned, &fields) == nil && lists(fields["f:"+keys[0]], keys[1:])
}

// Trim keeps of managedFields only whether Torpor is among them.
func Trim[T metav1.Object](raw T) T {
	owned := Owns(raw.GetManagedFields())
	raw.SetManagedFields(nil)
	if owned {
		raw.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: FieldManager}})
	}
	return raw
}
