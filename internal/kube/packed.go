package kube

import (
	"context"
	"iter"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// A Message is a pointer to a built-in API type.
type Message[Struct any] interface {
	*Struct
	metav1.Object
	runtime.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// A PackedMirror is a Mirror that keeps whole objects as protobuf, in a third of the memory. Each read decodes a copy.
type PackedMirror[Struct any, T Message[Struct]] struct{ mirror *Mirror[*packed] }

type packed struct {
	namespace, name, version string
	uid                      types.UID
	data                     []byte
}

func (p *packed) GetNamespace() string       { return p.namespace }
func (p *packed) GetName() string            { return p.name }
func (p *packed) GetUID() types.UID          { return p.uid }
func (p *packed) GetResourceVersion() string { return p.version }

// GetObjectMeta is for client-go's reflector.
func (p *packed) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, UID: p.uid, ResourceVersion: p.version}
}

// NewPackedMirror returns a mirror that is empty until it runs.
func NewPackedMirror[List runtime.Object, Struct any, T Message[Struct]](client ListWatcher[List], source Source[T, T]) *PackedMirror[Struct, T] {
	m := &PackedMirror[Struct, T]{}
	inner := Source[T, *packed]{
		What: source.What, Labels: source.Labels, Fields: source.Fields,
		Keep:     func(raw T) *packed { return m.pack(source.Keep(raw)) },
		Index:    func(p *packed) []string { return source.Index(m.unpack(p)) },
		OnChange: func(before, after *packed) { source.OnChange(m.unpack(before), m.unpack(after)) },
	}
	if source.Rarest != nil {
		inner.Rarest = func(p *packed) [][]string { return source.Rarest(m.unpack(p)) }
	}
	m.mirror = NewMirror(client, inner)
	return m
}

func (*PackedMirror[Struct, T]) pack(object T) *packed {
	data, _ := object.Marshal() // It has come from the server.
	return &packed{object.GetNamespace(), object.GetName(), object.GetResourceVersion(), object.GetUID(), data}
}

func (*PackedMirror[Struct, T]) unpack(p *packed) T {
	if p == nil {
		return nil
	}
	object := T(new(Struct))
	_ = object.Unmarshal(p.data) // Marshal has made it.
	return object
}

func (m *PackedMirror[Struct, T]) unpackAll(all []*packed) []T {
	objects := make([]T, len(all))
	for i, p := range all {
		objects[i] = m.unpack(p)
	}
	return objects
}

// Start is that of a Mirror.
func (m *PackedMirror[Struct, T]) Start(ctx context.Context, running *sync.WaitGroup) error {
	return m.mirror.Start(ctx, running)
}

// Live is that of a Mirror.
func (m *PackedMirror[Struct, T]) Live() bool { return m.mirror.Live() }

// Stalled is that of a Mirror.
func (m *PackedMirror[Struct, T]) Stalled() error { return m.mirror.Stalled() }

// Get is that of a Mirror.
func (m *PackedMirror[Struct, T]) Get(namespace, name string) T {
	return m.unpack(m.mirror.Get(namespace, name))
}

// Lookup is that of a Mirror.
func (m *PackedMirror[Struct, T]) Lookup(key string) []T { return m.unpackAll(m.mirror.Lookup(key)) }

// Each yields the objects that are under a key one by one, for a key that has thousands.
func (m *PackedMirror[Struct, T]) Each(key string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, p := range m.mirror.Lookup(key) {
			if !yield(m.unpack(p)) {
				return
			}
		}
	}
}

// Count is that of a Mirror.
func (m *PackedMirror[Struct, T]) Count(key string) int { return m.mirror.Count(key) }

// Put is that of a Mirror.
func (m *PackedMirror[Struct, T]) Put(object T) { m.mirror.Put(m.pack(object)) }

// Drop is that of a Mirror.
func (m *PackedMirror[Struct, T]) Drop(object T) { m.mirror.Drop(m.pack(object)) }
