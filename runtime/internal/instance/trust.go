package instance

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/internal/trust"
)

const (
	// trustDir is a mount, so that its files are in no change, checkpoint or image.
	trustName = "trust"
	trustDir  = container.SharedDir + "/" + trustName
	// mostJavas bounds the entries of /usr/lib/jvm that are looked at.
	mostJavas = 64
)

// Trust has the programs that start from now on trust the sandbox's own authority and the operator's.
func (i *Instance) Trust() error {
	i.trusting.Lock()
	defer i.trusting.Unlock()
	if i.trusts.Load() {
		return nil
	}
	authority, err := i.Network.Authority()
	if err != nil {
		return err
	}
	files, err := trust.Files(trustDir, i.systemBundle(), append(slices.Clone(i.Spec.Egress.Roots), authority.Certificate))
	if err == nil {
		err = i.mountTrust(files)
	}
	if err != nil {
		return fmt.Errorf("give the sandbox its certificate authorities: %w", err)
	}
	i.trusts.Store(true)
	return nil
}

// systemBundle is the image's, or for an image that has none the host's.
func (i *Instance) systemBundle() string {
	for _, path := range append([]string{variable(i.Base.Image.Env, "SSL_CERT_FILE")}, trust.SystemBundles()...) {
		if bundle := i.Files().Read(path, trust.LargestBundle); bundle != "" {
			return bundle
		}
	}
	for _, path := range trust.SystemBundles() {
		if bundle, err := os.ReadFile(path); err == nil {
			return string(bundle)
		}
	}
	return ""
}

// mountTrust keeps the files under a name of their own, since clones share the folder.
func (i *Instance) mountTrust(files map[string][]byte) error {
	shared, own := dirfd.Path(i.Base.Shared.Fd())+"/", i.Base.newName(trustName)
	i.trustFolders = append(i.trustFolders, shared+own)
	failures := []error{os.MkdirAll(shared+trustName, 0o755), os.Mkdir(shared+own, 0o755), os.Chmod(shared+own, 0o755)}
	for name, content := range files {
		failures = append(failures, os.WriteFile(shared+own+"/"+name, content, 0o444), os.Chmod(shared+own+"/"+name, 0o444))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return i.Guest.Mount(guest.Action{Kind: guest.Mount, Source: container.SharedDir + "/" + own, Target: trustDir, Flags: unix.MS_BIND})
}

func (i *Instance) removeTrust() (err error) {
	for _, folder := range i.trustFolders {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	return err
}

// SecretEnv returns the placeholders of secrets, and what leads to the authorities. A session can gain them at any time.
func (i *Instance) SecretEnv() map[string]string {
	if !i.trusts.Load() {
		return nil
	}
	env := trust.Env(trustDir)
	maps.Copy(env, i.Spec.Egress.Secrets.Env())
	return env
}

// linkJavaStores leads each Java of an image to trustDir. While nothing is there, Java takes its usual store.
func linkJavaStores(root inroot.Root, imageEnv []string) {
	var homes []string
	if home := variable(imageEnv, "JAVA_HOME"); home != "" {
		homes = append(homes, home)
	}
	if folder, err := root.Open("/usr/lib/jvm", unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
		names, _ := folder.Readdirnames(mostJavas)
		_ = folder.Close()
		for _, name := range names {
			homes = append(homes, "/usr/lib/jvm/"+name)
		}
	}
	for _, home := range homes {
		for _, place := range []string{"/lib/security", "/jre/lib/security"} {
			if dir, err := root.Descriptor(home+place, unix.O_PATH|unix.O_DIRECTORY); err == nil {
				// This fails if the image has such a store of its own, or if two names lead to one Java.
				_ = cmp.Or(unix.Symlinkat(trustDir+"/"+trust.JavaStore, dir, trust.JavaStore),
					unix.Fchownat(dir, trust.JavaStore, host.SandboxIDBase(), host.SandboxIDBase(), unix.AT_SYMLINK_NOFOLLOW))
				_ = unix.Close(dir)
				break
			}
		}
	}
}

func variable(env []string, name string) (value string) {
	for _, setting := range env {
		if rest, found := strings.CutPrefix(setting, name+"="); found {
			value = rest
		}
	}
	return value
}
