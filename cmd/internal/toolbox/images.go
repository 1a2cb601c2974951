package toolbox

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"

	"github.com/hutch/hutch/runtime/job"
)

const mostImages = 8

// Image is a picture in a format that models take.
type Image struct {
	MIME string
	Data []byte
}

// asImage goes by the content: a wrongly labelled image makes a model's API refuse the whole conversation.
func asImage(data []byte) (Image, bool) {
	image := Image{MIME: http.DetectContentType(data), Data: data}
	return image, isImageType(image.MIME)
}

func isImageType(mime string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mime)
}

// pictures returns the plots that a job showed or, if there are none, the image files that it saved.
func (b *Box) pictures(ctx context.Context, result job.Result) (images []Image, warnings []string) {
	room, leftOut := int64(b.config.MaxRead), 0
	offer := func(size int64, load func() ([]byte, error)) {
		if len(images) < mostImages && size <= room {
			data, err := load()
			if image, ok := asImage(data); ok && err == nil {
				images, room = append(images, image), room-size
				return
			}
		}
		leftOut++
	}
	for _, shown := range result.Results {
		if encoded := cmp.Or(shown.PNG, shown.JPEG); encoded != "" {
			offer(int64(base64.StdEncoding.DecodedLen(len(encoded))), func() ([]byte, error) { return base64.StdEncoding.DecodeString(encoded) })
		}
	}
	if len(images) == 0 {
		for _, file := range stored(result) {
			if isImageType(file.MIME) {
				offer(file.Size, func() ([]byte, error) { return b.ReadStored(ctx, file) })
			}
		}
	}
	if leftOut > 0 {
		warnings = []string{fmt.Sprintf("%d images are left out: a reply holds %d sound ones, of %v in all (--max-read)", leftOut, mostImages, b.config.MaxRead)}
	}
	return images, warnings
}
