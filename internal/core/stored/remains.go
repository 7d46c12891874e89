package stored

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Remains are what can be read of a record that is damaged, is a copy, or has come from another workload with a backup or
// a manifest. A field that cannot be read is zero.
type Remains struct {
	Record
	// Damaged means that the text is no whole record.
	Damaged bool
}

// ReadRemains is for a workload of which ReadRecord gives no record. It returns nil if there is no annotation.
func ReadRemains(workload metav1.ObjectMeta) *Remains {
	text, found := workload.Annotations[RecordKey]
	if !found {
		return nil
	}
	var remains Remains
	// A value of the wrong type is left out, and the others are read.
	_ = json.Unmarshal([]byte(wholeKeys(text)), &remains.Record)
	if !remains.isSound() {
		remains.Record = Record{UID: remains.UID, Phase: remains.Phase, Size: max(remains.Size, 0)}
	}
	workload.UID = remains.UID
	whole, _ := readText(workload)
	remains.Damaged = whole == nil
	return &remains
}

// wholeKeys returns a JSON object up to the last of its values that is known to be whole. A number at the very end may have
// lost digits.
func wholeKeys(text string) string {
	decoder, end := json.NewDecoder(strings.NewReader(text)), 0
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return "{}"
	}
	for decoder.More() {
		var value json.RawMessage
		if _, err := decoder.Token(); err != nil || decoder.Decode(&value) != nil || int(decoder.InputOffset()) == len(text) {
			break
		}
		end = int(decoder.InputOffset())
	}
	if end == 0 {
		return "{}"
	}
	return text[:end] + "}"
}
