package layer

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (f *folder) delete(name string) {
	if f.deleted == nil {
		f.deleted = map[string]bool{}
	}
	f.deleted[name] = true
}

// finish applies deletions, which concern the layers below wherever they stood in the tar, and then folders' attributes.
// hidden says that a parent already hides the layers below.
func (u *unpacker) finish(dir *folder, hidden bool) error {
	if dir.opaque && !hidden && len(dir.lowers) > 0 {
		if err := u.makeOpaque(dir); err != nil {
			return err
		}
		hidden = dir.parent != nil
	}
	for name := range dir.deleted {
		if child := dir.children[name]; child != nil && child.onDisk {
			child.opaque = true
			continue
		}
		delete(dir.children, name)
		if !hidden {
			if err := u.whiteout(dir, name); err != nil {
				return err
			}
		}
	}
	for _, child := range dir.children {
		if err := u.finish(child, hidden); err != nil {
			return err
		}
	}
	if !dir.onDisk {
		return nil
	}
	return u.setAttributes(dir.path, dir.attributes)
}

func (u *unpacker) makeOpaque(dir *folder) error {
	if dir.parent == nil { // overlayfs ignores the mark on a layer's root.
		names, err := dir.namesBelow()
		for _, name := range names {
			dir.delete(name)
		}
		return err
	}
	if err := u.makeDir(dir); err != nil {
		return err
	}
	return u.setXattr(dir.path, opaqueXattr(), "y")
}

// whiteout makes none that hides nothing: overlayfs would list it in a folder that only one layer has.
func (u *unpacker) whiteout(dir *folder, name string) error {
	if shown, _, err := dir.below(name); err != nil || shown == nil {
		return err
	}
	if err := u.makeDir(dir); err != nil {
		return err
	}
	if err := unix.Mknodat(u.root, dir.join(name), unix.S_IFCHR, 0); !errors.Is(err, unix.EEXIST) {
		return pathError("make a whiteout for", dir.join(name), err)
	}
	return nil
}
