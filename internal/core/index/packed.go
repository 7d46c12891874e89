package index

import (
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Message is a pointer to a built-in API type.
type Message[Struct any] interface {
	*Struct
	metav1.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// A Blob is a whole object as protobuf, which takes a third of the memory.
type Blob struct {
	namespace, name, version string
	uid                      types.UID
	data                     []byte
}

//revive:disable:exported These make a Blob an Object, and client-go's reflector needs the last.

func (b *Blob) GetNamespace() string       { return b.namespace }
func (b *Blob) GetName() string            { return b.name }
func (b *Blob) GetUID() types.UID          { return b.uid }
func (b *Blob) GetResourceVersion() string { return b.version }
func (b *Blob) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: b.namespace, Name: b.name, UID: b.uid, ResourceVersion: b.version}
}

//revive:enable:exported

// Pack returns an object from the server as a Blob.
func Pack[Struct any, T Message[Struct]](object T) *Blob {
	data, _ := object.Marshal() // It has come from the server.
	return &Blob{object.GetNamespace(), object.GetName(), object.GetResourceVersion(), object.GetUID(), data}
}

// A Packed is a Table of Blobs. Each of its own methods decodes a copy.
type Packed[Struct any, T Message[Struct]] struct{ *Table[*Blob] }

// NewPacked returns an empty table. The options must have Keys and OnChange.
func NewPacked[Struct any, T Message[Struct]](options Options[T]) (p Packed[Struct, T]) {
	inner := Options[*Blob]{
		Keys:     func(b *Blob) []string { return options.Keys(p.unpack(b)) },
		OnChange: func(before, after *Blob) { options.OnChange(p.unpack(before), p.unpack(after)) },
	}
	if options.Rarest != nil {
		inner.Rarest = func(b *Blob) [][]string { return options.Rarest(p.unpack(b)) }
	}
	return Packed[Struct, T]{New(inner)}
}

func (Packed[Struct, T]) unpack(b *Blob) T {
	if b == nil {
		return nil
	}
	object := T(new(Struct))
	_ = object.Unmarshal(b.data) // Marshal has made it.
	return object
}

// Get is that of a Table.
func (p Packed[Struct, T]) Get(namespace, name string) T {
	return p.unpack(p.Table.Get(namespace, name))
}

// Lookup is that of a Table.
func (p Packed[Struct, T]) Lookup(key string) []T { return slices.Collect(p.Each(key)) }

// Each yields the objects that are under a key one by one, for a key that has thousands.
func (p Packed[Struct, T]) Each(key string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, b := range p.Table.Lookup(key) {
			if !yield(p.unpack(b)) {
				return
			}
		}
	}
}
