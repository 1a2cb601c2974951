package images

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/docker/go-units"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/internal/host"
)

const (
	sizeVariable, defaultSize       = "HUTCH_MAX_IMAGE_SIZE", "32g"
	entriesVariable, defaultEntries = "HUTCH_MAX_IMAGE_ENTRIES", "2000000"
	// mostStacked is how many layers a sandbox is given. An image with more is flattened.
	mostStacked = 100
)

func sizeLimit() string    { return cmp.Or(os.Getenv(sizeVariable), defaultSize) }
func entriesLimit() string { return cmp.Or(os.Getenv(entriesVariable), defaultEntries) }

// newBudget returns what one unpacked image may take.
func newBudget() (layer.Budget, error) {
	size, err := units.RAMInBytes(sizeLimit())
	if err != nil || size <= 0 || strings.Trim(sizeLimit(), "0123456789. ") == "" {
		return layer.Budget{}, fmt.Errorf("$%s is %q: give a size with a unit, such as %q", sizeVariable, sizeLimit(), defaultSize)
	}
	entries, err := strconv.ParseInt(entriesLimit(), 10, 64)
	if err != nil || entries <= 0 {
		return layer.Budget{}, fmt.Errorf("$%s is %q: give a number, such as %s", entriesVariable, entriesLimit(), defaultEntries)
	}
	return layer.Budget{Bytes: size, Entries: entries}, nil
}

// explain adds the remedy to the error of a limit, be it hutch's or the disk's.
func (s *Store) explain(err error) error {
	switch {
	case errors.Is(err, layer.ErrTooLarge):
		return fmt.Errorf("the image is larger than %s when unpacked: raise $%s to allow it", sizeLimit(), sizeVariable)
	case errors.Is(err, layer.ErrTooManyEntries):
		return fmt.Errorf("the image has more than %s entries: raise $%s to allow it", entriesLimit(), entriesVariable)
	case errors.Is(err, syscall.EPERM), errors.Is(err, syscall.EOPNOTSUPP):
		return cmp.Or(host.CheckLayerStorage(s.dir), err)
	}
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		if errors.Is(err, full) {
			return fmt.Errorf(`the disk under %s is full (%w): free some space, as with "hutch image prune"`, s.dir, full)
		}
	}
	return err
}
