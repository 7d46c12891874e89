//go:build linux

package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file makes a container's root directory. Its mounts are in the test's own mount namespace.

func (c *container) layOut(image *image) error {
	// Hard links cost nothing, and no program of the tests writes to its image's files.
	err := filepath.WalkDir(image.dir, func(path string, entry fs.DirEntry, err error) error {
		own := filepath.Join(c.root(), strings.TrimPrefix(path, image.dir))
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(own, 0o700)
		}
		return os.Link(path, own)
	})
	// With the root a mount too, one call takes all of them away.
	err = errors.Join(err, c.bind(c.root(), "/"), c.mountDir("/proc", "/proc"),
		c.write("/etc/hosts", "127.0.0.1 localhost\n"),
		c.write("/etc/resolv.conf", fmt.Sprintf("nameserver %s\nsearch %s.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n", HostIP, c.pod.Namespace)))
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/urandom"} {
		err = errors.Join(err, c.write(device, ""), c.bind(device, device))
	}
	for _, mount := range c.VolumeMounts {
		volume := c.pod.Spec.Volumes[slices.IndexFunc(c.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		err = errors.Join(err, c.provide(volume, mount.MountPath))
	}
	return err
}

func (c *container) write(path, text string) error {
	path = filepath.Join(c.root(), path)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}

func (c *container) bind(source, path string) error {
	return os.NewSyscallError("mount "+path, unix.Mount(source, filepath.Join(c.root(), path), "", unix.MS_BIND, ""))
}

func (c *container) mountDir(source, path string) error {
	return errors.Join(os.MkdirAll(source, 0o700), os.MkdirAll(filepath.Join(c.root(), path), 0o700), c.bind(source, path))
}

// unmount fails only for a root that was never laid out.
func (c *container) unmount() { _ = unix.Unmount(c.root(), unix.MNT_DETACH) }

// provide gives a volume its content once. A ConfigMap that changes later does not reach it.
func (c *container) provide(volume corev1.Volume, path string) (err error) {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return c.mountDir(filepath.Join(c.pod.node.dir, "claims", c.pod.Namespace, volume.PersistentVolumeClaim.ClaimName), path)
	case volume.EmptyDir != nil:
		return c.mountDir(filepath.Join(filepath.Dir(c.root()), "volumes", volume.Name), path)
	case volume.ConfigMap != nil:
		return c.writeConfigMap(volume.ConfigMap.Name, path)
	case volume.Projected == nil:
		return lacks("the kind of volume " + volume.Name)
	}
	for _, source := range volume.Projected.Sources {
		switch {
		case source.ServiceAccountToken != nil:
			err = errors.Join(err, c.writeToken(source.ServiceAccountToken, path))
		case source.ConfigMap != nil:
			err = errors.Join(err, c.writeConfigMap(source.ConfigMap.Name, path))
		case source.DownwardAPI != nil:
			for _, item := range source.DownwardAPI.Items {
				value, unknown := c.pod.field(item.FieldRef)
				err = errors.Join(err, unknown, c.write(filepath.Join(path, item.Path), value))
			}
		default:
			err = errors.Join(err, lacks("a source of volume "+volume.Name))
		}
	}
	return err
}

// insist repeats a request until it succeeds or the pod is deleted, as a kubelet does for a volume.
func insist[T metav1.Object](p *pod, request func() (T, error)) (answer T, err error) {
	persist(p.stopping, "fill a volume of pod "+p.Name, func() error {
		if answer, err = request(); err != nil {
			return errors.New(err.Error()) // What is not found may yet come.
		}
		return nil
	})
	return answer, err
}

func (c *container) writeConfigMap(name, path string) error {
	p := c.pod
	configMap, err := insist(p, func() (*corev1.ConfigMap, error) {
		return p.node.clients.Typed.Core.ConfigMaps(p.Namespace).Get(p.stopping, name, metav1.GetOptions{})
	})
	if err != nil {
		return err
	}
	for key, text := range configMap.Data {
		err = errors.Join(err, c.write(filepath.Join(path, key), text))
	}
	return err
}

func (c *container) writeToken(source *corev1.ServiceAccountTokenProjection, path string) error {
	p := c.pod
	granted, err := insist(p, func() (*authenticationv1.TokenRequest, error) {
		return p.node.clients.Typed.Core.ServiceAccounts(p.Namespace).CreateToken(p.stopping, p.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{
				ExpirationSeconds: source.ExpirationSeconds, BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: p.Name, UID: p.UID},
			},
		}, metav1.CreateOptions{})
	})
	if err != nil {
		return err
	}
	return c.write(filepath.Join(path, source.Path), granted.Status.Token)
}
