package guest

// #include "wire.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// Action is one phase in laying out a mount namespace.
type Action struct {
	Kind                       ActionKind
	Source, Target, Type, Data string
	Flags                      int
	// Tree is the detached mount of an Attach.
	Tree *os.File
}

// ActionKind says what an Action does to its Target.
type ActionKind uint32

// The kinds of Action. Pivot makes the folder last entered the root.
const (
	Mount    ActionKind = C.ACTION_MOUNT
	Attach   ActionKind = C.ACTION_ATTACH
	Enter    ActionKind = C.ACTION_ENTER
	Mask     ActionKind = C.ACTION_MASK
	ReadOnly ActionKind = C.ACTION_READ_ONLY
	Write    ActionKind = C.ACTION_WRITE
	Folder   ActionKind = C.ACTION_FOLDER
	Pivot    ActionKind = C.ACTION_PIVOT
)

// Mount carries out actions in the guest's own mount namespace.
func (g *Guest) Mount(actions ...Action) error {
	events, _, err := g.act(C.REQUEST_MOUNT, actions)
	if err != nil {
		return err
	}
	return events.Close()
}

// Clone forks the guest into new pid, mount, net, ipc and uts namespaces, with loopback up and the actions carried out.
func (g *Guest) Clone(actions []Action) (*Guest, error) {
	control, pid, err := g.act(C.REQUEST_CLONE, actions)
	if err != nil {
		return nil, err
	}
	return Connect(control, pid), nil
}

func (g *Guest) act(kind byte, actions []Action) (events *Socket, sender int, err error) {
	var (
		details []byte
		trees   []*os.File
	)
	for _, action := range actions {
		details = binary.NativeEndian.AppendUint32(details, uint32(action.Kind))
		details = binary.NativeEndian.AppendUint32(details, uint32(action.Flags))
		details = appendStrings(details, action.Source, action.Target, action.Type, action.Data)
		if action.Kind == Attach {
			trees = append(trees, action.Tree)
		}
	}
	details = append(details, make([]byte, C.sizeof_struct_mount_action)...)
	if events, err = g.request(kind, details, trees); err != nil {
		return nil, 0, err
	}
	answer, err := events.receive(time.Now().Add(answerTime))
	answer.discard()
	switch {
	case err != nil:
	case answer.kind == eventReady:
		return events, answer.sender, nil
	case answer.stage > 0 && int(answer.stage) < len(actions), answer.stage == 0 && kind == C.REQUEST_MOUNT:
		err = fmt.Errorf("mount %s in the sandbox: %w", actions[answer.stage].Target, syscall.Errno(answer.value))
	default:
		err = fmt.Errorf("make the sandbox's namespaces: %w", syscall.Errno(answer.value))
	}
	return nil, 0, errors.Join(err, events.Close())
}
