package room

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	selectedNodeKey = "volume.kubernetes.io/selected-node"
	noProvisioner   = "kubernetes.io/no-provisioner"
)

// Volumes finds what ties a pod's claims to nodes. Each returns nil for what does not exist, or may not be read.
type Volumes struct {
	Claim  func(namespace, name string) *Claim
	Volume func(name string) *Volume
	Class  func(name string) *Class
	// Unclaimed returns the volumes of a class that wait for a claim.
	Unclaimed func(class string) []*Volume
}

// A Claim is a persistent volume claim.
type Claim struct {
	metav1.ObjectMeta
	// Volume is empty until it is bound. Node is where the scheduler has asked for one to be made.
	Volume, Class, Node string
}

// ReadClaim keeps the part of raw that Torpor needs.
func ReadClaim(raw *corev1.PersistentVolumeClaim) *Claim {
	return &Claim{ObjectMeta: identity(raw), Volume: raw.Spec.VolumeName, Class: ptr.Deref(raw.Spec.StorageClassName, ""),
		Node: raw.Annotations[selectedNodeKey]}
}

// A Volume is a persistent volume.
type Volume struct {
	metav1.ObjectMeta
	Class     string
	Unclaimed bool
	// Nodes is nil if every node can reach it.
	Nodes *corev1.NodeSelector
}

// ReadVolume keeps the part of raw that Torpor needs.
func ReadVolume(raw *corev1.PersistentVolume) *Volume {
	v := &Volume{ObjectMeta: identity(raw), Class: raw.Spec.StorageClassName, Unclaimed: raw.Spec.ClaimRef == nil}
	if affinity := raw.Spec.NodeAffinity; affinity != nil {
		v.Nodes = affinity.Required
	} else if zones := cmp.Or(raw.Labels[corev1.LabelTopologyZone], raw.Labels[corev1.LabelFailureDomainBetaZone]); zones != "" {
		// An older volume has only a label, which binds no node that is in no zone.
		v.Nodes = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone,
				Operator: corev1.NodeSelectorOpIn, Values: strings.Split(zones, "__")}}},
			{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone,
				Operator: corev1.NodeSelectorOpDoesNotExist}}},
		}}
	}
	return v
}

// A Class is a storage class.
type Class struct {
	metav1.ObjectMeta
	// WaitsForPod means that a claim gets its volume only once its pod has a node. Provisions means that one is made then.
	WaitsForPod, Provisions bool
	// Nodes are those for which one can be made, and nil for all.
	Nodes *corev1.NodeSelector
}

// ReadClass keeps the part of raw that Torpor needs.
func ReadClass(raw *storagev1.StorageClass) *Class {
	c := &Class{ObjectMeta: identity(raw), Provisions: raw.Provisioner != noProvisioner}
	c.WaitsForPod = ptr.Deref(raw.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	for _, topology := range raw.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, label := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions,
				corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
		}
		c.Nodes = cmp.Or(c.Nodes, &corev1.NodeSelector{})
		c.Nodes.NodeSelectorTerms = append(c.Nodes.NodeSelectorTerms, term)
	}
	return c
}

// reach reports whether a pod on a node could use a claim. What is unknown reaches no node.
func (v Volumes) reach(namespace, claimName string, n *Node) bool {
	serves := func(volume *Volume) bool { return volume != nil && chosenBy(nil, volume.Nodes)(n) }
	claim := v.Claim(namespace, claimName)
	switch {
	case claim == nil:
		return false
	case claim.Volume != "":
		return serves(v.Volume(claim.Volume))
	}
	class := v.Class(claim.Class)
	return class != nil && class.WaitsForPod && (class.Provisions && chosenBy(nil, class.Nodes)(n) ||
		slices.ContainsFunc(v.Unclaimed(claim.Class), serves))
}
